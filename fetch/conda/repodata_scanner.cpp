#include "fetch/conda/repodata_scanner.hpp"

#include "base/error.hpp"
#include "base/json.hpp"
#include "base/lists.hpp"
#include "base/text.hpp"
#include "fetch/http/limits.hpp"

#include <array>
#include <cstring>
#include <string>

#include <fmt/format.h>

namespace lockstep::fetch {

namespace {

constexpr auto npos = std::string_view::npos;

constexpr std::array<std::string_view, 6> section_keys{
    R"("info")", R"("packages")", R"("packages.conda")",
    R"("v3")",   R"("removed")",  R"("repodata_version")"};

Error malformed(const std::string& cause) {
    return {ErrorCode::invalid_source, "it is not valid repodata", {cause}};
}

// These give the position after the thing that starts at `at`, or npos if the text ends first.

std::size_t string_end(std::string_view text, std::size_t at) {
    while ((at = text.find('"', at + 1)) != npos) {
        std::size_t backslashes = 0;
        while (text[at - backslashes - 1] == '\\') {
            ++backslashes;
        }
        if (backslashes % 2 == 0) {
            return at + 1;
        }
    }
    return npos;
}

/// Also finds the value of the object's own `name` member.
std::size_t container_end(std::string_view text, std::size_t at, std::string_view& name) {
    std::size_t depth = 0;
    bool name_follows = false;
    while (at < text.size()) {
        const char c = text[at];
        if (c != '"') {
            ++at;
            if (c == ',') {
                name_follows = false;
            } else if (c == '{' || c == '[') {
                ++depth;
            } else if ((c == '}' || c == ']') && --depth == 0) {
                return at;
            }
            continue;
        }
        const std::size_t end = string_end(text, at);
        if (depth == 1 && end != npos) {
            const std::string_view word(text.data() + at, end - at);
            name = name_follows ? word : name;
            name_follows = word == "\"name\"";
        }
        at = end;
    }
    return npos;
}

std::size_t value_end(std::string_view text, std::size_t at, std::string_view& name) {
    if (at >= text.size()) {
        return npos;
    }
    if (text[at] == '{' || text[at] == '[') {
        return container_end(text, at, name);
    }
    return text[at] == '"' ? string_end(text, at) : text.find_first_of(",}]", at);
}

/// `name-version-build.conda`, in quotes.
std::string_view name_in_filename(std::string_view quoted) {
    const auto build = quoted.rfind('-');
    const auto version = build == npos ? npos : quoted.rfind('-', build - 1);
    return version == npos ? std::string_view() : quoted.substr(1, version - 1);
}

class RepodataScanner {
public:
    RepodataScanner(ByteStream& source, RepodataVisitor& visitor)
        : source_(source), visitor_(visitor) {}

    void scan() {
        // Early channels wrote an empty file for an empty subdir.
        if (peek() == '\0' && at_ == buffer_.size()) {
            return;
        }
        bool is_empty = true;
        bool has_section = false;
        each_element('{', '}', [&] {
            is_empty = false;
            has_section = top_member() || has_section;
        });
        // Read as an empty subdir, a server's notice would let another channel's packages in.
        if (!is_empty && !has_section) {
            throw malformed("it has no `packages`, nor any other part of repodata");
        }
        if (peek() != '\0') {
            throw malformed("text follows its end");
        }
    }

private:
    /// Gives whether it is one that repodata has.
    bool top_member() {
        const std::string key(take_key());
        if ((key == "\"packages\"" || key == "\"packages.conda\"") && peek() == '{') {
            each_element('{', '}', [&] { record(); });
        } else if (key == "\"v3\"" && peek() == '{') {
            each_element('{', '}', [&] { v3_member(); });
        } else if (key == "\"removed\"" && peek() == '[') {
            each_element('[', ']', [&] {
                if (const auto filename = take_value(); filename.starts_with('"')) {
                    visitor_.removed(name_in_filename(filename), filename);
                }
            });
        } else if (key == "\"info\"") {
            visitor_.info(take_value());
        } else {
            skip_value(0);
        }
        return contains(section_keys, key);
    }

    /// CEP 48 files records under their format, by names that lack its ending.
    void v3_member() {
        const std::string key(take_key());
        if ((key == "\"conda\"" || key == "\"tar.bz2\"") && peek() == '{') {
            const std::string ending = "." + key.substr(1, key.size() - 2);
            each_element('{', '}', [&] { record(ending); });
        } else {
            skip_value(1);
        }
    }

    void record(std::string_view ending = {}) {
        std::string_view filename;
        std::string_view name;
        auto member = take([&](std::string_view text) {
            const std::size_t key_end = text.front() == '"' ? string_end(text, 0) : 0;
            const std::size_t start = text.find_first_not_of(": \t\r\n", key_end);
            filename = text.substr(0, key_end);
            name = {};
            return value_end(text, start, name);
        });
        if (filename.empty()) {
            throw malformed("a record has no file name");
        }
        if (!member.ends_with('}')) {
            return;
        }
        std::string completed;
        if (!ending.empty()) {
            member = completed.assign(member).insert(filename.size() - 1, ending);
        }
        if (name.find('\\') != npos) {
            visitor_.record(Json::parse(name).as_string(), member);
        } else {
            visitor_.record(name.empty() ? name_in_filename(filename)
                                         : name.substr(1, name.size() - 2),
                            member);
        }
    }

    /// A section that is not used may still be larger than any record.
    void skip_value(int depth) {
        const char first = peek();
        if (depth < 3 && (first == '{' || first == '[')) {
            each_element(first, first == '{' ? '}' : ']', [&] {
                if (first == '{') {
                    take_key();
                }
                skip_value(depth + 1);
            });
        } else {
            take_value();
        }
    }

    template <typename Element>
    void each_element(char open, char close, const Element& element) {
        expect(open);
        for (bool is_first = true; peek() != close; is_first = false) {
            if (!is_first) {
                expect(',');
            }
            element();
        }
        ++at_;
    }

    std::string take_key() {
        std::string key(take_value());
        expect(':');
        return key;
    }

    std::string_view take_value() {
        std::string_view unused;
        return take([&](std::string_view text) { return value_end(text, 0, unused); });
    }

    /// Reads on until `find_end` sees the end of what starts here.
    template <typename FindEnd>
    std::string_view take(const FindEnd& find_end) {
        peek();
        while (true) {
            const auto rest = std::string_view(buffer_).substr(at_);
            if (const std::size_t end = rest.empty() ? npos : find_end(rest); end != npos) {
                at_ += end;
                return rest.substr(0, end);
            }
            check_limit(rest.size(), limits::repodata_record, "a record");
            if (!refill()) {
                throw malformed("it is cut short");
            }
        }
    }

    void expect(char wanted) {
        if (const char found = peek(); found != wanted) {
            throw malformed(found == '\0'
                                ? "it is cut short"
                                : fmt::format("expected `{}` at byte {}", wanted, dropped_ + at_));
        }
        ++at_;
    }

    /// The next character that is no space; NUL at the end.
    char peek() {
        do {
            for (; at_ < buffer_.size(); ++at_) {
                if (!is_space(buffer_[at_])) {
                    return buffer_[at_];
                }
            }
        } while (refill());
        return '\0';
    }

    bool refill() {
        const auto piece = source_.read();
        buffer_.erase(0, at_);
        buffer_ += piece;
        dropped_ += at_;
        at_ = 0;
        return !piece.empty();
    }

    ByteStream& source_;
    RepodataVisitor& visitor_;
    std::string buffer_;
    std::size_t at_ = 0;
    std::uint64_t dropped_ = 0;
};

} // namespace

void scan_repodata(ByteStream& json, RepodataVisitor& visitor) {
    RepodataScanner(json, visitor).scan();
}

} // namespace lockstep::fetch
