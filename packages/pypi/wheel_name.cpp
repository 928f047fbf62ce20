#include "packages/pypi/wheel_name.hpp"

#include "base/sha256.hpp"
#include "packages/pypi/grammar.hpp"
#include "packages/pypi/name.hpp"

#include <algorithm>
#include <array>

namespace lockstep::pypi {
namespace {

/// Dotted sets multiply. The widest real names give a few dozen tags.
constexpr std::size_t max_tags = 1024;

std::optional<WheelName::BuildTag> build_tag(std::string_view text) {
    Scanner in(text, "build tag");
    const auto number = parse_unsigned(in.take_while(is_digit));
    if (!number) {
        return std::nullopt;
    }
    return WheelName::BuildTag{*number, std::string(in.rest())};
}

/// Empty if a tag is, or if there are too many.
std::vector<std::string> expand_tags(std::string_view python_set, std::string_view abi_set,
                                     std::string_view platform_set) {
    const auto pythons = split(python_set, '.');
    const auto abis = split(abi_set, '.');
    const auto platforms = split(platform_set, '.');
    std::vector<std::string> tags;
    for (const auto python : pythons) {
        for (const auto abi : abis) {
            for (const auto platform : platforms) {
                if (python.empty() || abi.empty() || platform.empty() || tags.size() == max_tags) {
                    return {};
                }
                std::string& tag = tags.emplace_back();
                tag.reserve(python.size() + abi.size() + platform.size() + 2);
                tag.append(python).append("-").append(abi).append("-").append(platform);
                std::transform(tag.begin(), tag.end(), tag.begin(), lower_case);
            }
        }
    }
    return tags;
}

/// Fills in `wheel`, or says what is wrong with the name.
std::string_view read_wheel_name(std::string_view filename, WheelName& wheel) {
    if (!filename.ends_with(".whl")) {
        return "it does not end in `.whl`";
    }
    const auto is_allowed = [](char c) { return is_name_character(c) || c == '+' || c == '!'; };
    if (!std::all_of(filename.begin(), filename.end(), is_allowed)) {
        return "it holds a character other than letters, digits and `-_.+!`";
    }
    const auto parts = split(filename.substr(0, filename.size() - 4), '-');
    if (parts.size() != 5 && parts.size() != 6) {
        return "it does not have five or six parts between dashes";
    }
    if (!is_valid_name(parts[0])) {
        return "its first part is not a package name";
    }
    auto version = Version::try_parse_lenient(parts[1]);
    // Old tools wrote the dash of `1.0-1` as an underscore.
    version =
        version ? std::move(version) : Version::try_parse_lenient(replace_all(parts[1], "_", "-"));
    if (!version) {
        return "its second part is not a version";
    }
    if (parts.size() == 6) {
        wheel.build = build_tag(parts[2]);
        if (!wheel.build) {
            return "its build tag does not start with a number";
        }
    }
    wheel.name = normalize_name(parts[0]);
    wheel.version = std::move(*version);
    wheel.tags = expand_tags(parts[parts.size() - 3], parts[parts.size() - 2], parts.back());
    return wheel.tags.empty() ? "it has an empty tag, or too many tags" : "";
}

} // namespace

WheelName WheelName::parse(std::string_view filename) {
    WheelName wheel;
    if (const auto problem = read_wheel_name(filename, wheel); !problem.empty()) {
        Scanner(filename, "wheel name")
            .fail(std::string(problem), "a wheel must keep the name it was built with, such as "
                                        "`tqdm-4.67.1-py3-none-any.whl`");
    }
    return wheel;
}

std::optional<WheelName> WheelName::try_parse(std::string_view filename) {
    WheelName wheel;
    if (!read_wheel_name(filename, wheel).empty()) {
        return std::nullopt;
    }
    return wheel;
}

std::optional<Version> sdist_version(std::string_view filename, std::string_view project) {
    constexpr std::array<std::string_view, 9> endings{
        ".tar.gz", ".zip", ".tar.bz2", ".tar.xz", ".tar.zst", ".tgz", ".tbz", ".txz", ".tar"};
    const auto* ending = std::find_if(endings.begin(), endings.end(),
                                      [&](auto known) { return filename.ends_with(known); });
    if (ending == endings.end()) {
        return std::nullopt;
    }
    filename.remove_suffix(ending->size());
    // Both the name and the version may hold dashes in archives from before PEP 625.
    for (auto dash = filename.find('-', project.size()); dash != std::string_view::npos;
         dash = filename.find('-', dash + 1)) {
        const std::string name = normalize_name(filename.substr(0, dash));
        if (name == project) {
            return Version::try_parse_lenient(filename.substr(dash + 1));
        }
        if (name.size() >= project.size()) {
            break;
        }
    }
    return std::nullopt;
}

std::string_view wheel_tags(std::string_view filename) {
    if (!filename.ends_with(".whl")) {
        return {};
    }
    filename.remove_suffix(4);
    std::size_t dash = filename.size();
    for (int part = 0; part < 3; ++part) {
        dash = filename.substr(0, dash).rfind('-');
        if (dash == std::string_view::npos) {
            return {};
        }
    }
    return filename.substr(dash + 1);
}

TagPriority::TagPriority(const std::vector<std::string>& best_first)
    : id_(Sha256::of(join(best_first, " ")).hex()) {
    ranks_.reserve(best_first.size());
    for (std::size_t rank = 0; rank < best_first.size(); ++rank) {
        ranks_.try_emplace(best_first[rank], rank);
    }
}

std::optional<std::size_t> TagPriority::rank(const WheelName& wheel) const {
    return best_rank(wheel.tags);
}

bool TagPriority::accepts(std::string_view tags) const {
    const auto parts = split(tags, '-');
    return parts.size() != 3 || best_rank(expand_tags(parts[0], parts[1], parts[2])).has_value();
}

std::optional<std::size_t> TagPriority::best_rank(const std::vector<std::string>& tags) const {
    std::optional<std::size_t> best;
    for (const std::string& tag : tags) {
        const auto found = ranks_.find(tag);
        if (found != ranks_.end() && (!best || found->second < *best)) {
            best = found->second;
        }
    }
    return best;
}

} // namespace lockstep::pypi
