#include "cli/frame/console.hpp"

#include "base/lists.hpp"
#include "base/secrets.hpp"
#include "base/text.hpp"

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdlib>
#include <fmt/format.h>
#include <sys/ioctl.h>
#include <unistd.h>
#include <utility>

namespace lockstep::cli {
namespace {

constexpr std::chrono::milliseconds redraw_interval(100);

bool is_terminal(int stream) {
    const char* kind = std::getenv("TERM");
    return ::isatty(stream) == 1 && (kind == nullptr || std::string_view(kind) != "dumb");
}

std::size_t width_of(std::string_view text) {
    return static_cast<std::size_t>(
        std::count_if(text.begin(), text.end(), [](char c) { return (c & 0xC0) != 0x80; }));
}

std::vector<std::string> aligned(const std::vector<std::vector<std::string>>& rows) {
    std::vector<std::size_t> widths;
    for (const auto& row : rows) {
        widths.resize(std::max(widths.size(), row.size()));
        for (std::size_t i = 0; i < row.size(); ++i) {
            widths[i] = std::max(widths[i], width_of(row[i]));
        }
    }
    std::vector<std::string> lines;
    for (const auto& row : rows) {
        std::string line;
        for (std::size_t i = 0; i < row.size(); ++i) {
            line.append(row[i]).append(widths[i] - width_of(row[i]) + 2, ' ');
        }
        line.erase(line.find_last_not_of(' ') + 1);
        lines.push_back(std::move(line));
    }
    return lines;
}

void write_all(int stream, std::string_view text) {
    while (!text.empty()) {
        const ssize_t count = ::write(stream, text.data(), text.size());
        if (count >= 0) {
            text.remove_prefix(static_cast<std::size_t>(count));
        } else if (errno != EINTR) {
            if (stream == STDOUT_FILENO) {
                throw system_failure("cannot write the result", errno).with_hint("");
            }
            return;
        }
    }
}

std::string bar_text(std::string_view step, std::uint64_t done, std::uint64_t total,
                     Reporter::Unit unit) {
    const auto amount = [unit](std::uint64_t value) {
        return unit == Reporter::Unit::bytes ? format_size(value) : std::to_string(value);
    };
    if (total == 0) {
        return fmt::format("{}  {}", step, amount(done));
    }
    constexpr std::size_t cells = 24;
    done = std::min(done, total);
    return fmt::format("{}  [{:<{}}]  {} of {}", step, std::string(done * cells / total, '#'),
                       cells, amount(done), amount(total));
}

} // namespace

void Console::configure(const Variables& variables) {
    if (color.empty() && !variable(variables, "NO_COLOR").empty()) {
        color = "never";
    }
    bars_ = shows_steps() && is_terminal(STDERR_FILENO);
    hide_secrets_of(variables);
}

void Console::hide_secrets_of(const Variables& variables) {
    secrets_ = secret_variables(variables);
}

std::string Console::safe_message(std::string_view message) const {
    return with_names_for_values(without_secrets(advice.applied_to(message)), secrets_);
}

std::string Console::safe_result(std::string_view text) const {
    return with_names_in_addresses(without_address_secrets(text), secrets_);
}

Json Console::safe_json(const Json& value) const {
    if (value.is_array()) {
        return transformed(value.as_array(), [this](const Json& item) { return safe_json(item); });
    }
    if (value.is_object()) {
        Json::Object members;
        for (const auto& [key, member] : value.as_object()) {
            members.emplace_back(safe_result(key), safe_json(member));
        }
        return members;
    }
    return value.is_string() ? Json(safe_result(value.as_string())) : value;
}

std::string Console::styled(std::string_view text, Style style, int stream) const {
    constexpr std::array codes{"", "1", "2", "1;32", "1;33", "1;31", "1;36"};
    if (style == Style::plain || color == "never" || (color != "always" && !is_terminal(stream))) {
        return printable(text);
    }
    return fmt::format("\x1b[{}m{}\x1b[0m", codes.at(static_cast<std::size_t>(style)),
                       printable(text));
}

std::string Console::labelled(std::string_view label, Style style, std::string_view text) const {
    const std::string indent = "\n" + std::string(label.size() + 1, ' ');
    return fmt::format("{} {}\n", styled(label, style, STDERR_FILENO),
                       replace_all(printable(safe_message(text)), "\n", indent));
}

void Console::clear_bar() {
    if (std::exchange(bar_shown_, false)) {
        write_all(STDERR_FILENO, "\r\x1b[K");
    }
}

void Console::emit(int stream, std::string_view text) {
    const std::scoped_lock guard(mutex_);
    clear_bar();
    write_all(stream, text);
}

void Console::print(std::string_view line, Style style) {
    if (!json) {
        write(styled(safe_result(line), style, STDOUT_FILENO) + "\n");
    }
}

void Console::print_table(const std::vector<std::vector<std::string>>& rows) {
    Style style = Style::bold;
    for (const std::string& line : aligned(rows)) {
        print(line, std::exchange(style, Style::plain));
    }
}

void Console::print_json(const Json& value) {
    if (json) {
        write(safe_json(value).dump() + "\n");
    }
}

void Console::write(std::string_view bytes) {
    emit(STDOUT_FILENO, bytes);
}

void Console::status(std::string_view line) {
    if (shows_steps()) {
        const std::size_t end = std::min(line.find(' '), line.size());
        emit(STDERR_FILENO, styled(line.substr(0, end), Style::green, STDERR_FILENO) +
                                printable(safe_message(line.substr(end))) + "\n");
    }
}

void Console::status_line(std::string_view line, Style style) {
    if (shows_steps()) {
        emit(STDERR_FILENO,
             fmt::format("  {}\n", styled(safe_message(line), style, STDERR_FILENO)));
    }
}

void Console::status_table(const std::vector<std::vector<std::string>>& rows) {
    Style style = Style::dim;
    for (const std::string& line : aligned(rows)) {
        status_line(line, std::exchange(style, Style::plain));
    }
}

void Console::error(const Error& failure) {
    std::string text = labelled("error:", Style::red, failure.what());
    for (const std::string& cause : failure.causes()) {
        text += labelled("  cause:", Style::dim, cause);
    }
    if (!failure.hint().empty()) {
        text += labelled("  hint:", Style::cyan, failure.hint());
    }
    emit(STDERR_FILENO, text);
}

std::string Console::elapsed() const {
    const double seconds = std::chrono::duration<double>(Clock::now() - start_).count();
    return seconds < 0.9995 ? fmt::format("{:.0f} ms", seconds * 1000)
                            : fmt::format("{:.1f} s", seconds);
}

void Console::detail(const std::string& message) {
    if (verbose) {
        emit(STDERR_FILENO, styled(safe_message(message), Style::dim, STDERR_FILENO) + "\n");
    }
}

void Console::note(const std::string& message) {
    if (shows_steps()) {
        emit(STDERR_FILENO, labelled("note:", Style::cyan, message));
    }
}

void Console::warning(const std::string& message, const std::string& hint) {
    {
        const std::scoped_lock guard(mutex_);
        if (!warned_.insert(message).second) {
            return;
        }
    }
    emit(STDERR_FILENO, labelled("warning:", Style::yellow, message) +
                            (hint.empty() ? "" : labelled("  hint:", Style::cyan, hint)));
}

void Console::begin(const std::string& step, std::uint64_t total, Unit unit) {
    const std::scoped_lock guard(mutex_);
    bar_ = Bar{printable(safe_message(step)), total, 0, unit, Clock::now()};
}

void Console::advance(std::uint64_t amount) {
    if (!bars_) {
        return;
    }
    const std::scoped_lock guard(mutex_);
    if (!bar_) {
        return;
    }
    Bar& bar = *bar_;
    bar.done += amount;
    if (const auto now = Clock::now(); now - bar.drawn >= redraw_interval) {
        bar.drawn = now;
        winsize window{};
        const bool known = ::ioctl(STDERR_FILENO, TIOCGWINSZ, &window) == 0 && window.ws_col > 1;
        const std::string text = bar_text(bar.step, bar.done, bar.total, bar.unit);
        write_all(STDERR_FILENO,
                  fmt::format("\r{}\x1b[K", text.substr(0, known ? window.ws_col - 1 : 79)));
        bar_shown_ = true;
    }
}

void Console::end() {
    const std::scoped_lock guard(mutex_);
    clear_bar();
    bar_.reset();
}

} // namespace lockstep::cli
