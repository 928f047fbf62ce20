#include "base/io/text_file.hpp"

#include "base/error.hpp"
#include "base/interrupt.hpp"
#include "base/text.hpp"
#include "base/text_encoding.hpp"

#include <algorithm>
#include <cerrno>
#include <fmt/format.h>
#include <unistd.h>

namespace lockstep {
namespace {

constexpr std::size_t text_sample_size = 1'000'000;
constexpr std::size_t largest_text_file = 1'000'000'000;

/// Appends until `text` has `size` bytes. False if the file ends first.
bool read_up_to(const File& file, std::size_t size, std::string& text) {
    // Pipes have no size, so their text grows in steps.
    const std::size_t expected = file.size() + 1;
    std::size_t done = text.size();
    while (done < size) {
        if (done == text.size()) {
            text.resize(std::min(size, expected > done ? expected : 2 * done + 4096));
        }
        const ssize_t count = ::read(file.descriptor(), &text[done], text.size() - done);
        if (count == 0) {
            text.resize(done);
            return false;
        }
        if (count < 0 && errno != EINTR) {
            throw file_failure("read", file.path());
        }
        done += static_cast<std::size_t>(std::max<ssize_t>(count, 0));
        check_interrupt();
    }
    return true;
}

} // namespace

std::string read_text_file(const fs::path& path) {
    const File file = File::open_to_read(path);
    std::string text;
    if (!read_up_to(file, text_sample_size, text)) {
        return text;
    }
    const auto refusal = [&path](const std::string& cause) {
        return Error(ErrorCode::invalid_input, fmt::format("cannot read `{}`", path.string()),
                     {cause}, "check that this is the file you meant");
    };
    if (text.find('\0') != std::string::npos &&
        decode_unchecked(text).find('\0') != std::string::npos) {
        throw refusal("it is not a text file");
    }
    if (file.size() >= largest_text_file || read_up_to(file, largest_text_file, text)) {
        throw refusal(fmt::format("it has {} or more, and no file that lockstep reads is so large",
                                  format_size(largest_text_file)));
    }
    return text;
}

std::optional<std::string> read_text_file_if_present(const fs::path& path) {
    if (::access(path.c_str(), F_OK) != 0 && (errno == ENOENT || errno == ENOTDIR)) {
        return std::nullopt;
    }
    return read_text_file(path);
}

} // namespace lockstep
