#include "install/plan/rewrite.hpp"

#include "base/text.hpp"
#include "install/plan/shebang.hpp"

#include <algorithm>
#include <cstring>
#include <optional>
#include <utility>

namespace lockstep {
namespace {

using Use = StoredFile::Use;

/// Enough for any script's first two lines.
constexpr std::size_t start_size = 16384;

std::size_t find_bytes(std::string_view text, std::string_view wanted) {
    const void* found =
        wanted.empty() ? nullptr : memmem(text.data(), text.size(), wanted.data(), wanted.size());
    return found == nullptr
               ? std::string_view::npos
               : static_cast<std::size_t>(static_cast<const char*>(found) - text.data());
}

/// The shell trampoline that pip writes when a package is built under a long prefix.
struct Trampoline {
    std::string_view interpreter;
    std::string_view arguments;
    std::size_t size = 0; ///< of its lines
};

std::optional<Trampoline> find_trampoline(const std::vector<std::string_view>& lines) {
    constexpr std::string_view opening = "'''exec' ";
    const std::size_t end =
        lines.size() < 4 ? std::string_view::npos : lines[1].find(R"( "$0" "$@")");
    if (end == std::string_view::npos || end < opening.size() || lines[0] != "#!/bin/sh" ||
        !lines[1].starts_with(opening)) {
        return std::nullopt;
    }
    const bool closed = lines[1].ends_with("'''");
    if (!closed && lines[2] != "' '''") {
        return std::nullopt;
    }
    std::string_view command = lines[1].substr(opening.size(), end - opening.size());
    const bool quoted = command.starts_with('"') || command.starts_with('\'');
    const char stop = quoted ? command.front() : ' ';
    command.remove_prefix(quoted ? 1 : 0);
    const std::string_view interpreter = command.substr(0, command.find(stop));
    return Trampoline{interpreter, command.substr(std::min(command.size(), interpreter.size() + 1)),
                      static_cast<std::size_t>(lines[closed ? 2 : 3].data() - lines[0].data())};
}

class Rewriter {
public:
    Rewriter(Use use, std::string placeholder, std::string prefix, std::string python,
             ByteSink sink)
        : use_(use), placeholder_(std::move(placeholder)), prefix_(std::move(prefix)),
          python_(std::move(python)), sink_(std::move(sink)) {}

    void feed(std::string_view piece) {
        held_ += piece;
        if (!at_start_ || held_.size() >= start_size) {
            drain(placeholder_.empty() ? 0 : placeholder_.size() - 1);
        }
    }

    void finish() {
        drain(0);
        sink_(std::string(std::exchange(padding_, 0), '\0'));
    }

private:
    void rewrite_first_line() {
        const std::string_view start = std::string_view(held_).substr(0, start_size);
        if (use_ == Use::binary_prefix || !start.starts_with("#!")) {
            return;
        }
        const std::vector<std::string_view> lines = split(start, '\n');
        const auto filled = [this](std::string_view text) {
            return placeholder_.empty() ? std::string(text)
                                        : replace_all(text, placeholder_, prefix_);
        };
        // Such a trampoline does not quote the placeholder, so it would break at a space in the
        // prefix.
        if (const auto found = find_trampoline(lines);
            found && found->interpreter.starts_with(placeholder_)) {
            output_ = script_header(filled(found->interpreter), filled(found->arguments));
            held_.erase(0, found->size);
            return;
        }
        const std::string_view command = trim(lines[0].substr(2));
        const bool is_ours = use_ == Use::python_script || command.starts_with(placeholder_);
        if (!is_ours || lines[0].size() == start_size) {
            return;
        }
        const std::size_t end =
            std::min(command.find_first_of(" \t", placeholder_.size()), command.size());
        output_ =
            script_header(use_ == Use::python_script ? python_ : filled(command.substr(0, end)),
                          filled(command.substr(end)), lines.size() > 1 ? lines[1] : "");
        held_.erase(0, lines[0].size() + 1);
    }

    /// Passes on what is held, but for the last `keep` bytes, in which a placeholder may start.
    void drain(std::size_t keep) {
        if (std::exchange(at_start_, false)) {
            rewrite_first_line();
        }
        std::string_view rest = held_;
        for (std::size_t at = 0; (at = find_bytes(rest, placeholder_)) != std::string_view::npos;) {
            emit(rest.substr(0, at));
            output_ += prefix_;
            padding_ += use_ == Use::binary_prefix ? placeholder_.size() - prefix_.size() : 0;
            rest.remove_prefix(at + placeholder_.size());
        }
        keep = std::min(keep, rest.size());
        emit(rest.substr(0, rest.size() - keep));
        held_.erase(0, held_.size() - keep);
        sink_(output_);
        output_.clear();
    }

    void emit(std::string_view bytes) {
        const std::size_t end = padding_ == 0 ? std::string_view::npos : bytes.find('\0');
        if (end != std::string_view::npos) {
            output_ += bytes.substr(0, end);
            output_.append(std::exchange(padding_, 0), '\0');
            bytes.remove_prefix(end);
        }
        output_ += bytes;
    }

    StoredFile::Use use_;
    std::string placeholder_;
    std::string prefix_;
    std::string python_;
    ByteSink sink_;
    std::string held_;
    std::string output_;
    std::size_t padding_ = 0; ///< NULs owed at the end of the present string
    bool at_start_ = true;
};

} // namespace

void rewrite_prefix(StoredFile::Use use, const std::string& placeholder, const std::string& prefix,
                    const std::string& python, const ByteProducer& produce, const ByteSink& sink) {
    Rewriter rewriter(use, placeholder, prefix, python, sink);
    produce([&rewriter](std::string_view piece) { rewriter.feed(piece); });
    rewriter.finish();
}

} // namespace lockstep
