#include "packages/pypi/wheel_name.hpp"

#include "base/io/sha256.hpp"
#include "packages/pypi/grammar.hpp"
#include "packages/pypi/name.hpp"

#include <algorithm>
#include <array>

namespace lockstep::pypi {
namespace {

/// Dotted sets multiply. The widest real names give a few dozen tags.
constexpr std::size_t max_tags = 1024;

/// How many tags three dotted sets make; 0 if a part is empty or there are too many.
std::size_t count_tags(std::string_view tags) {
    std::size_t count = 1;
    for (int i = 0; i < 3 && count <= max_tags; ++i) {
        const std::string_view set = take_field(tags, '-');
        if (set.empty() || set.front() == '.' || set.back() == '.' ||
            set.find("..") != std::string_view::npos) {
            return 0;
        }
        count *= 1 + static_cast<std::size_t>(std::ranges::count(set, '.'));
    }
    return count <= max_tags ? count : 0;
}

/// `tags` must have a count.
template <typename Visit>
void for_each_tag(std::string_view tags, const Visit& visit) {
    std::string_view pythons = take_field(tags, '-');
    const std::string_view all_abis = take_field(tags, '-');
    for (std::string tag; !pythons.empty();) {
        const std::string_view python = take_field(pythons, '.');
        for (std::string_view abis = all_abis; !abis.empty();) {
            const std::string_view abi = take_field(abis, '.');
            for (std::string_view platforms = tags; !platforms.empty();) {
                tag.assign(python).append("-").append(abi).append("-");
                tag.append(take_field(platforms, '.'));
                std::ranges::transform(tag, tag.begin(), lower_case);
                visit(tag);
            }
        }
    }
}

/// Fills in `wheel`, or says what is wrong with the name.
std::string_view read_wheel_name(std::string_view filename, WheelNameParts& wheel) {
    if (!filename.ends_with(".whl")) {
        return "it does not end in `.whl`";
    }
    std::size_t dashes = 0;
    for (const char c : filename) {
        if (!is_name_character(c) && c != '+' && c != '!') {
            return "it holds a character other than letters, digits and `-_.+!`";
        }
        dashes += c == '-' ? 1 : 0;
    }
    if (dashes != 4 && dashes != 5) {
        return "it does not have five or six parts between dashes";
    }
    wheel.tags = filename.substr(0, filename.size() - 4);
    wheel.name = take_field(wheel.tags, '-');
    if (!is_valid_name(wheel.name)) {
        return "its first part is not a package name";
    }
    const std::string_view written = take_field(wheel.tags, '-');
    auto version = Version::try_parse_lenient(written);
    // Old tools wrote the dash of `1.0-1` as an underscore.
    if (!version) {
        version = Version::try_parse_lenient(replace_all(written, "_", "-"));
    }
    if (!version) {
        return "its second part is not a version";
    }
    wheel.version = std::move(*version);
    wheel.build = dashes == 5 ? take_field(wheel.tags, '-') : "";
    if (dashes == 5 && !parse_build_tag(wheel.build)) {
        return "its build tag does not start with a number";
    }
    return count_tags(wheel.tags) == 0 ? "it has an empty tag, or too many tags" : "";
}

WheelName whole_name(WheelNameParts parts) {
    WheelName wheel{normalize_name(parts.name), std::move(parts.version),
                    parse_build_tag(parts.build), std::string(parts.tags)};
    for_each_tag(parts.tags, [&](const std::string& tag) { wheel.tags.push_back(tag); });
    return wheel;
}

} // namespace

std::optional<WheelName::BuildTag> parse_build_tag(std::string_view text) {
    Scanner in(text, "build tag");
    const auto number = parse_unsigned(in.take_while(is_digit));
    if (!number) {
        return std::nullopt;
    }
    return WheelName::BuildTag{*number, std::string(in.rest())};
}

std::optional<WheelNameParts> WheelNameParts::try_parse(std::string_view filename) {
    WheelNameParts wheel;
    return read_wheel_name(filename, wheel).empty() ? std::optional(std::move(wheel))
                                                    : std::nullopt;
}

WheelName WheelName::parse(std::string_view filename) {
    WheelNameParts wheel;
    if (const auto problem = read_wheel_name(filename, wheel); !problem.empty()) {
        Scanner(filename, "wheel name")
            .fail(std::string(problem), "a wheel must keep the name it was built with, such as "
                                        "`tqdm-4.67.1-py3-none-any.whl`");
    }
    return whole_name(std::move(wheel));
}

std::optional<WheelName> WheelName::try_parse(std::string_view filename) {
    auto parts = WheelNameParts::try_parse(filename);
    return parts ? std::optional(whole_name(std::move(*parts))) : std::nullopt;
}

std::string_view sdist_ending(std::string_view filename) {
    for (const std::string_view ending :
         {".tar.gz", ".zip", ".tar.bz2", ".tar.xz", ".tar.zst", ".tgz", ".tbz", ".txz", ".tar"}) {
        if (filename.ends_with(ending)) {
            return ending;
        }
    }
    return {};
}

std::optional<Version> sdist_version(std::string_view filename, std::string_view project) {
    const std::string_view ending = sdist_ending(filename);
    if (ending.empty()) {
        return std::nullopt;
    }
    filename.remove_suffix(ending.size());
    // Both the name and the version may hold dashes in archives from before PEP 625.
    for (auto dash = filename.find('-', project.size()); dash != std::string_view::npos;
         dash = filename.find('-', dash + 1)) {
        if (is_spelling_of(filename.substr(0, dash), project)) {
            return Version::try_parse_lenient(filename.substr(dash + 1));
        }
        if (normalize_name(filename.substr(0, dash)).size() >= project.size()) {
            break;
        }
    }
    return std::nullopt;
}

std::optional<Version> file_version(std::string_view filename, std::string_view project) {
    const auto wheel = WheelNameParts::try_parse(filename);
    return wheel ? wheel->version : sdist_version(filename, project);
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

std::optional<std::size_t> TagPriority::rank(std::string_view tags) const {
    std::optional<std::size_t> best;
    if (count_tags(tags) > 0) {
        for_each_tag(tags, [&](const std::string& tag) {
            const auto found = ranks_.find(tag);
            if (found != ranks_.end() && (!best || found->second < *best)) {
                best = found->second;
            }
        });
    }
    return best;
}

} // namespace lockstep::pypi
