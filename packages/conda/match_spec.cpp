#include "packages/conda/match_spec.hpp"

#include "base/error.hpp"
#include "base/lists.hpp"
#include "base/scanner.hpp"
#include "base/url.hpp"
#include "packages/conda/condition.hpp"
#include "packages/conda/pattern.hpp"

#include <algorithm>
#include <array>
#include <fmt/format.h>

namespace lockstep::conda {
namespace {

constexpr auto npos = std::string_view::npos;

bool is_name_character(char c) {
    return is_alphanumeric(c) || c == '-' || c == '_' || c == '.' || c == '+';
}

bool is_build_character(char c) {
    return is_name_character(c) || c == '*';
}

bool is_subdir(std::string_view text) {
    constexpr std::array<std::string_view, 19> subdirs{
        "noarch",      "linux-64",    "linux-32",      "linux-aarch64",    "linux-ppc64le",
        "linux-ppc64", "linux-s390x", "linux-riscv64", "linux-armv6l",     "linux-armv7l",
        "osx-64",      "osx-arm64",   "win-64",        "win-32",           "win-arm64",
        "freebsd-64",  "zos-z",       "wasi-wasm32",   "emscripten-wasm32"};
    return contains(subdirs, text);
}

/// The text before the extension of a package file; empty for any other text.
std::string_view archive_stem(std::string_view text) {
    for (const std::string_view extension : {".conda", ".tar.bz2"}) {
        if (text.ends_with(extension)) {
            return text.substr(0, text.size() - extension.size());
        }
    }
    return {};
}

void set_name(MatchSpec& spec, std::string_view name, const Scanner& in) {
    spec.name = to_lower(name);
    if (name.empty() || name.front() == '-' || name.front() == '.' ||
        !std::ranges::all_of(name, is_name_character) || !archive_stem(spec.name).empty()) {
        in.fail(in_backticks(name) + " is not a package name");
    }
}

void set_channel(MatchSpec& spec, std::string_view channel, const Scanner& in) {
    channel = without_final_slashes(channel);
    const auto slash = channel.rfind('/');
    if (slash != npos && is_subdir(channel.substr(slash + 1))) {
        spec.subdir = channel.substr(slash + 1);
        channel = without_final_slashes(channel.substr(0, slash));
    }
    if (channel.empty() || is_one_of('\\', channel)) {
        in.fail(in_backticks(channel) + " is not a channel");
    }
    spec.channel = channel == "*" ? "" : channel;
}

void set_build(MatchSpec& spec, std::string_view build, const Scanner& in) {
    Scanner reader(build, "build pattern");
    if (build.starts_with('^')) {
        read_regex(reader);
    } else {
        reader.take_while(is_build_character);
    }
    if (!reader.at_end()) {
        in.fail(in_backticks(build) + " is not a build string");
    }
    spec.build = build == "*" ? "" : build;
}

/// Splits a condition such as `>=6`.
std::pair<std::string_view, std::optional<std::uint64_t>>
split_build_number(std::string_view text) {
    const auto op = text.substr(0, text.find_first_not_of("<>=!"));
    return {op.empty() || op == "=" ? "==" : op, parse_unsigned(trim(text.substr(op.size())))};
}

void set_build_number(MatchSpec& spec, std::string_view text, const Scanner& in) {
    constexpr std::array<std::string_view, 6> operators{"==", "!=", "<", "<=", ">", ">="};
    const auto [op, number] = split_build_number(text);
    if (number && contains(operators, op)) {
        spec.build_number = fmt::format("{}{}", op, *number);
    } else if (text != "*") {
        in.fail(in_backticks(text) + " is not a build number such as `3` or `>=3`");
    }
}

bool build_number_matches(std::string_view condition, std::uint64_t number) {
    const auto [op, bound] = split_build_number(condition);
    if (op == "!=") {
        return number != bound;
    }
    if (number == bound) {
        return op.ends_with('=');
    }
    return op.starts_with(number < bound ? '<' : '>');
}

void set_digest(MatchSpec& spec, std::string_view kind, std::string_view hex, const Scanner& in) {
    const std::size_t length = kind == "md5" ? 32 : 64;
    if (!is_hex_digest(hex, length)) {
        in.fail(fmt::format("{} is not {} hexadecimal digits", in_backticks(hex), length));
    }
    if (kind == "md5") {
        spec.md5 = to_lower(hex);
    } else {
        spec.sha256 = Sha256::parse(hex);
    }
}

void set_field(MatchSpec& spec, std::string_view key, std::string_view value, const Scanner& in) {
    if (key == "version") {
        spec.version = VersionSpec::parse(value);
    } else if (key == "build" || key == "build_string") {
        set_build(spec, value, in);
    } else if (key == "build_number") {
        set_build_number(spec, value, in);
    } else if (key == "channel") {
        set_channel(spec, value, in);
    } else if (key == "subdir") {
        if (!is_subdir(value)) {
            in.fail(in_backticks(value) + " is not a subdir such as `linux-64` or `noarch`");
        }
        spec.subdir = value;
    } else if (key == "url") {
        spec.url = value;
    } else if (key == "fn") {
        spec.filename = value;
    } else if (key == "md5" || key == "sha256") {
        set_digest(spec, key, value, in);
    } else if (key == "when") {
        Condition::parse(value);
        spec.when = value;
    } else if (key != "name") { // The name outside the brackets wins (CEP 29).
        in.fail(in_backticks(key) + " is not a field that packages can be chosen by",
                "the fields are `version`, `build`, `build_number`, `channel`, `subdir`, `url`, "
                "`fn`, `md5`, `sha256`, `flags`, `extras` and `when`");
    }
}

std::string_view read_field_value(Scanner& in) {
    in.skip_spaces();
    if (in.peek() != '"' && in.peek() != '\'') {
        return in.take_while([](char c) { return !is_space(c) && !is_one_of(c, ",]'\""); });
    }
    const auto quote = in.take(1);
    const auto value = in.take(in.rest().find(quote));
    if (!in.accept(quote)) {
        in.expected("a closing quote");
    }
    return trim(value);
}

/// A condition may quote the values of its own specs, with a backslash before each quote.
std::string read_escaped_value(Scanner& in) {
    in.skip_spaces();
    if (in.peek() != '"' && in.peek() != '\'') {
        return std::string(read_field_value(in));
    }
    std::string value;
    for (const auto quote = in.take(1); !in.accept(quote);) {
        if (in.at_end()) {
            in.expected("a closing quote");
        }
        const auto next = in.take(1);
        value += next == "\\" && is_one_of(in.peek(), "\\\"'") ? in.take(1) : next;
    }
    return std::string(trim(value));
}

bool is_made_of(std::string_view text, std::string_view punctuation) {
    return !text.empty() && std::ranges::all_of(text, [&](char c) {
        return (is_alphanumeric(c) && lower_case(c) == c) || is_one_of(c, punctuation);
    });
}

std::string read_extra(Scanner& in) {
    const auto name = read_field_value(in);
    if (name.size() > 64 || !is_made_of(name, "_.+-")) {
        in.fail(in_backticks(name) + " is not the name of an extra",
                "such a name is in lowercase; write several as in `[extras=[gui,test]]`");
    }
    return std::string(name);
}

std::string read_flag(Scanner& in) {
    const auto flag = read_field_value(in);
    const auto parts = split(flag, ':');
    if (flag.empty() || parts.size() > 2 ||
        !std::ranges::all_of(parts, [](auto part) { return is_made_of(part, "_*"); })) {
        in.fail(in_backticks(flag) + " is not a flag such as `cuda` or `blas:*`",
                "a flag is in lowercase; write several as in `[flags=[cuda,release]]`");
    }
    return std::string(flag);
}

/// One item, or a list of them in brackets.
std::vector<std::string> read_items(Scanner& in, std::string (*read_item)(Scanner&)) {
    in.skip_spaces();
    if (!in.accept("[")) {
        return {read_item(in)};
    }
    std::vector<std::string> items;
    for (in.skip_spaces(); !in.accept("]"); in.skip_spaces()) {
        items.push_back(read_item(in));
        in.skip_spaces();
        if (!in.accept(",") && in.peek() != ']') {
            in.expected("`,` or `]`");
        }
    }
    return sort_unique(std::move(items));
}

void read_field(MatchSpec& spec, std::string_view key, Scanner& in) {
    if (key == "extras") {
        spec.extras = read_items(in, read_extra);
    } else if (key == "flags") {
        spec.flags = read_items(in, read_flag);
    } else {
        const std::string value =
            key == "when" ? read_escaped_value(in) : std::string(read_field_value(in));
        if (value.empty()) {
            in.expected("a value");
        }
        set_field(spec, key, value, in);
    }
}

/// Reads `key=value` pairs up to the closing bracket. They override what came before.
void read_fields(MatchSpec& spec, Scanner& in) {
    for (in.skip_spaces(); !in.accept("]"); in.skip_spaces()) {
        const auto key = in.take_while(is_name_character);
        in.skip_spaces();
        if (key.empty()) {
            in.expected("a field such as `build=cpu*`, or `]`",
                        "put a value that holds a comma in quotes");
        }
        if (!in.accept("=")) {
            in.expected("`=`", "brackets hold fields, as in `pytorch[build=cpu*]` or "
                               "`ray[extras=serve]`");
        }
        read_field(spec, key, in);
        in.skip_spaces();
        in.accept(",");
    }
}

bool ends_positional_part(const Scanner& in) {
    return in.at_end() || in.peek() == '[' || in.peek() == '#';
}

void read_version_and_build(MatchSpec& spec, Scanner& in) {
    const std::size_t start = in.position();
    spec.version = VersionSpec::read(in);
    const auto version = in.since(start);
    const bool spaced = in.skip_spaces();
    if (ends_positional_part(in)) {
        return;
    }
    const std::size_t end = in.position();
    const bool separated = in.accept("=") || spaced;
    const auto build = in.peek() == '^' ? read_regex(in) : in.take_while(is_build_character);
    if (!separated || build.empty()) {
        in.move_to(end);
        in.expected(
            "a build string or the end",
            is_one_of(in.peek(), "<>=!~") ? "separate conditions with commas, as in `>=1,<2`" : "");
    }
    set_build(spec, build, in);
    // `name=1.2` means `1.2.*`, but `name=1.2=build` means exactly 1.2.
    if (version.starts_with('=') && version.find_first_of("=,|", 1) == npos) {
        spec.version = VersionSpec::parse(version.substr(1));
    }
    in.skip_spaces();
}

/// Whether `location`, which is the text before any `#`, names a package file.
bool is_file_location(std::string_view location) {
    return !archive_stem(location).empty() && location.find("::") == npos &&
           (location.find_first_of("/\\") < location.find('^') ||
            std::ranges::all_of(location, is_name_character));
}

std::string file_address(std::string_view location) {
    if (location.substr(1).starts_with(":\\")) {
        return "file:///" + percent_encode(replace_all(location, "\\", "/"), "/:");
    }
    return location.starts_with('/') ? file_url(location) : std::string(location);
}

/// Reads the address or path of one file, with the digest that an explicit list puts after `#`.
MatchSpec read_file_spec(Scanner& in) {
    MatchSpec spec;
    spec.url = file_address(trim(in.take(in.rest().find('#'))));
    spec.filename = Url(spec.url).filename();
    const auto stem = archive_stem(spec.filename);
    const auto build_dash = stem.rfind('-');
    const auto version_dash = stem.substr(0, build_dash).rfind('-');
    const auto version = Version::try_parse(stem.substr(0, build_dash).substr(version_dash + 1));
    if (version_dash == npos || !version || is_one_of('*', stem) || stem.ends_with('-')) {
        in.fail(in_backticks(spec.filename) + " is not of the form `name-version-build.conda`");
    }
    set_name(spec, stem.substr(0, version_dash), in);
    spec.version = VersionSpec::parse("==" + version->str());
    set_build(spec, stem.substr(build_dash + 1), in);
    const auto folder = std::string_view(spec.url).substr(0, spec.url.rfind('/'));
    if (is_url(folder) && is_subdir(folder.substr(folder.rfind('/') + 1))) {
        set_channel(spec, folder, in);
    }
    if (in.accept("#") && !in.at_end() && !is_space(in.peek())) {
        const bool is_sha256 = in.accept("sha256:") || in.rest().size() != 32;
        set_digest(spec, is_sha256 ? "sha256" : "md5", in.rest(), in);
    }
    return spec;
}

/// Whether a channel can be written before `::` and be read back.
bool is_plain_channel(std::string_view channel) {
    return !channel.empty() && channel.find_first_of(" \t[#^") == npos && !channel.ends_with(':');
}

void add_field(std::vector<std::string>& fields, std::string_view key, std::string_view value) {
    if (!value.empty()) {
        fields.push_back(
            fmt::format("{0}={1}{2}{1}", key, is_one_of('"', value) ? '\'' : '"', value));
    }
}

void add_items(std::vector<std::string>& fields, std::string_view key,
               const std::vector<std::string>& items) {
    if (!items.empty()) {
        fields.push_back(fmt::format(R"({}=["{}"])", key, join(items, R"(",")")));
    }
}

std::string query_form(const MatchSpec& spec) {
    const bool has_prefix = is_plain_channel(spec.channel);
    const std::string location = spec.channel.empty() || spec.subdir.empty()
                                     ? spec.channel
                                     : spec.channel + "/" + spec.subdir;
    std::string text = has_prefix ? location + "::" + spec.name : spec.name;
    if (!spec.version.is_any() || !spec.build.empty()) {
        text.append(" ").append(spec.version.str());
    }
    if (!spec.build.empty()) {
        text.append(" ").append(spec.build);
    }
    std::vector<std::string> fields;
    add_field(fields, "build_number", spec.build_number);
    add_field(fields, "channel", has_prefix ? "" : location);
    add_field(fields, "subdir", spec.channel.empty() ? spec.subdir : "");
    add_field(fields, "url", spec.url);
    add_field(fields, "fn", spec.filename);
    add_field(fields, "md5", spec.md5);
    add_field(fields, "sha256", spec.sha256 ? spec.sha256->hex() : "");
    add_items(fields, "flags", spec.flags);
    add_items(fields, "extras", spec.extras);
    if (!spec.when.empty()) {
        fields.push_back(fmt::format(
            R"(when="{}")", replace_all(replace_all(spec.when, "\\", "\\\\"), "\"", "\\\"")));
    }
    return fields.empty() ? text : fmt::format("{}[{}]", text, join(fields, ","));
}

} // namespace

MatchSpec MatchSpec::parse(std::string_view text) {
    text = trim(text);
    Scanner in(text, "conda spec");
    if (std::ranges::any_of(text, [](char c) { return is_control(c) && c != '\t'; })) {
        in.fail("it holds a control character");
    }
    if (is_file_location(trim(text.substr(0, text.find('#'))))) {
        return read_file_spec(in);
    }
    MatchSpec spec;
    if (const auto colons = text.substr(0, text.find_first_of("[#^")).rfind("::"); colons != npos) {
        set_channel(spec, trim(in.take(colons)), in);
        in.take(2);
        in.skip_spaces();
    }
    const auto name = in.take_while(is_name_character);
    if (name.empty()) {
        in.expected("a package name");
    }
    set_name(spec, name, in);
    if (!in.skip_spaces() && !ends_positional_part(in) && !is_one_of(in.peek(), "=<>!~(")) {
        in.expected("a version such as `=1.0` or `>=1.0`, or the end",
                    in.peek() == ':' || in.peek() == '/'
                        ? "name a channel as in `conda-forge::numpy`"
                        : "");
    }
    if (!ends_positional_part(in)) {
        read_version_and_build(spec, in);
    }
    if (in.accept("[")) {
        read_fields(spec, in);
        in.skip_spaces();
    }
    if (!in.at_end() && in.peek() != '#') {
        in.expected("the end", "give each package as an entry of its own");
    }
    return spec;
}

bool MatchSpec::matches(const Record& record) const {
    const auto is_carried = [&](const std::string& pattern) {
        return std::ranges::any_of(record.flags,
                                   [&](const auto& flag) { return glob_matches(pattern, flag); });
    };
    return (name.empty() || name == record.name) && version.contains(record.version) &&
           (build.empty() || pattern_matches(build, record.build)) &&
           (build_number.empty() || build_number_matches(build_number, record.build_number)) &&
           (subdir.empty() || subdir == record.subdir) &&
           (filename.empty() || filename == record.filename) &&
           (md5.empty() || equals_ignoring_case(md5, record.md5)) &&
           (!sha256 || sha256 == record.sha256) && std::ranges::all_of(flags, is_carried);
}

std::string MatchSpec::str() const {
    std::string query = query_form(*this);
    if (url.empty() || filename.empty()) {
        return query;
    }
    // The address alone will do where it says everything.
    const std::string digest = sha256 ? "sha256:" + sha256->hex() : md5;
    std::string address = digest.empty() ? url : url + "#" + digest;
    try {
        return query_form(parse(address)) == query ? address : query;
    } catch (const Error&) {
        return query;
    }
}

} // namespace lockstep::conda
