#include "cli/diff_words.hpp"

#include "base/text.hpp"

#include "project/locked_fields.hpp"
#include <algorithm>
#include <fmt/format.h>

namespace lockstep::cli {
namespace {

/// A wheel's build tag and tags, or a conda package's subdir and build.
std::string build_of(const LockedPackage& package) {
    if (const LockedConda* conda = package.conda()) {
        return conda->subdir + "/" + conda->build;
    }
    const std::string& file = file_or_blank(package).name;
    const std::size_t start = file.find('-', file.find('-') + 1);
    return file.ends_with(".whl") && start != std::string::npos
               ? file.substr(start + 1, file.size() - start - 5)
               : file;
}

std::string side_text(const diff::Change& change, const LockedPackage& package,
                      const LockedPackage& other) {
    std::vector<std::string> words{package.version.str()};
    if (change.kind == diff::ChangeKind::file) {
        if (build_of(package) != build_of(other)) {
            words.push_back(build_of(package));
        } else if (file_or_blank(package).sha256 && file_or_blank(other).sha256) {
            words.push_back("sha256:" + file_or_blank(package).hash().hex().substr(0, 12));
        } else if (change.new_package && &package == &*change.new_package) {
            words.emplace_back("with other contents");
        }
    } else if (package.kind() != other.kind()) {
        words.push_back(fmt::format("({})", to_string(package.kind())));
    }
    if (!package.source.str().empty() && !other.source.str().empty() &&
        (package.source != other.source || package.url != other.url)) {
        words.push_back("from " + package.url.value_or(package.source.str()));
    }
    return std::string(trim(join(words, " ")));
}

} // namespace

std::string signed_size(const std::optional<std::int64_t>& bytes) {
    if (!bytes || *bytes == 0) {
        return "";
    }
    return (*bytes > 0 ? "+" : "-") + format_size(static_cast<std::uint64_t>(std::abs(*bytes)));
}

std::string headline(const diff::Comparison& comparison) {
    const std::string size = signed_size(comparison.size_change());
    return fmt::format("`{}` to `{}`: {}{}", comparison.old_side.label, comparison.new_side.label,
                       comparison.changes.empty() ? "the same packages"
                                                  : count_of(comparison.changes.size(), "change"),
                       size.empty() ? "" : ", download " + size);
}

std::string factor_names(const std::vector<diff::Cause>& causes) {
    std::vector<std::string> names;
    names.reserve(causes.size());
    for (const diff::Cause& cause : causes) {
        names.emplace_back(to_string(cause.factor));
    }
    return list_in_words(names);
}

ChangeRow::ChangeRow(const diff::Change& change)
    : sign("~"), name(change.name), size(signed_size(change.size_change())) {
    if (change.old_package && change.new_package) {
        before = side_text(change, *change.old_package, *change.new_package);
        after = side_text(change, *change.new_package, *change.old_package);
    } else {
        sign = change.new_package ? "+" : "-";
        (change.new_package ? after : before) = change.package().version.str();
    }
}

std::string ChangeRow::transition() const {
    return sign == "~" ? before + " -> " + after : before + after;
}

std::string consequences_heading(const diff::Finding& finding) {
    std::optional<std::int64_t> total = 0;
    for (const diff::Change* change : finding.consequences) {
        const auto size = change->size_change();
        total = total && size ? std::optional(*total + *size) : std::nullopt;
    }
    const std::string size = signed_size(total);
    const std::size_t count = finding.consequences.size();
    return fmt::format("{} follow{} from this{}", count_of(count, "more change"),
                       count == 1 ? "s" : "", size.empty() ? "" : " (" + size + ")");
}

} // namespace lockstep::cli
