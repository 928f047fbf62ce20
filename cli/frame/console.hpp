#pragma once

#include "base/error.hpp"
#include "base/json.hpp"
#include "base/os/process.hpp"
#include "base/reporter.hpp"
#include "cli/frame/project_option.hpp"

#include <chrono>
#include <mutex>
#include <set>

namespace lockstep::cli {

/// All that the program prints. Results go to stdout; progress, notes and errors to stderr.
/// Control characters in the text are escaped and secrets are left out, except by `write`.
class Console : public Reporter {
public:
    enum class Style { plain, bold, dim, green, yellow, red, cyan };

    // The shared options that concern only the output.
    bool json = false;
    bool quiet = false;
    bool verbose = false;
    std::string color; ///< `auto`, `always` or `never`; empty to go by `NO_COLOR`
    ProjectAdvice advice;

    /// Call it once the options are set.
    void configure(const Variables& variables);
    /// Makes messages name these variables in place of their secrets. Not for use while other
    /// threads print.
    void hide_secrets_of(const Variables& variables);
    /// `message` without secrets and with the `advice`, for a caller that gives it to `print_json`
    /// or `write`.
    std::string safe_message(std::string_view message) const;
    /// The same for a result. That is data, in which a word may equal a weak password by chance, so
    /// only its addresses change.
    std::string safe_result(std::string_view text) const;

    /// A line of the result. Like `print_table`, it does nothing under `--json`.
    void print(std::string_view line, Style style = Style::plain);
    /// Rows in aligned columns, the first of them the heading.
    void print_table(const std::vector<std::vector<std::string>>& rows);
    /// Does nothing without `--json`.
    void print_json(const Json& value);
    /// Bytes for another program, such as an export, exactly as given.
    void write(std::string_view bytes);

    /// What was done, on stderr, with its first word stressed: "Installed 61 packages".
    void status(std::string_view line);
    /// A line that belongs under a status.
    void status_line(std::string_view line, Style style = Style::plain);
    void status_table(const std::vector<std::vector<std::string>>& rows);
    void error(const Error& failure);
    /// The time since the program started, such as "1.2 s".
    std::string elapsed() const;

    void detail(const std::string& message) override;
    void note(const std::string& message) override;
    /// Repeats of one warning are dropped.
    void warning(const std::string& message, const std::string& hint) override;
    void begin(const std::string& step, std::uint64_t total, Unit unit) override;
    void advance(std::uint64_t amount) override;
    void end() override;

private:
    using Clock = std::chrono::steady_clock;
    struct Bar {
        std::string step;
        std::uint64_t total = 0;
        std::uint64_t done = 0;
        Unit unit = Unit::items;
        Clock::time_point drawn;
    };

    Json safe_json(const Json& value) const;
    std::string styled(std::string_view text, Style style, int stream) const;
    std::string labelled(std::string_view label, Style style, std::string_view text) const;
    bool shows_steps() const { return verbose || !quiet; }
    void emit(int stream, std::string_view text);
    void clear_bar();

    std::mutex mutex_;

    bool bars_ = false;
    bool bar_shown_ = false;
    std::optional<Bar> bar_;
    std::set<std::string> warned_;
    Variables secrets_;
    Clock::time_point start_ = Clock::now();
};

} // namespace lockstep::cli
