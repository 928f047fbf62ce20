#include "interop/import/specs/pyproject.hpp"

#include "base/lists.hpp"
#include "base/text.hpp"
#include "base/url.hpp"
#include "interop/import/locations.hpp"
#include "interop/import/specs/alternatives.hpp"
#include "lockfiles/manifest/python_ranges.hpp"
#include "packages/pypi/name.hpp"

#include <algorithm>
#include <fmt/format.h>

namespace lockstep::interop {
namespace {

/// `^` lets everything after the first number that is not 0 change, `~` everything after the minor.
std::string poetry_range(char sign, std::string_view version) {
    const pypi::Version lowest = pypi::Version::parse(version);
    const auto& release = lowest.release();
    std::size_t last = sign == '~' && release.size() > 1 ? 1 : 0;
    while (sign == '^' && last + 1 < release.size() && release[last] == 0) {
        ++last;
    }
    std::string limit;
    for (std::size_t i = 0; i < last; ++i) {
        limit += fmt::format("{}.", release[i]);
    }
    return fmt::format(">={},<{}{}", lowest.str(), limit, release[last] + 1);
}

} // namespace

pypi::SpecifierSet poetry_specifiers(const std::string& text) {
    std::vector<std::string> clauses;
    std::string sign;
    const std::string spaced = replace_all(text, ",", " ");
    for (const std::string_view word : split_words(spaced)) {
        const std::size_t start = std::min(word.find_first_not_of("<>=!~^"), word.size());
        sign += word.substr(0, start);
        const std::string version(word.substr(start));
        if (sign == "^" || sign == "~") {
            clauses.push_back(version.empty() ? "" : poetry_range(sign.front(), version));
        } else if (!version.empty() && version != "*") {
            clauses.push_back((sign.empty() || sign == "=" ? "==" : sign) + version);
        }
        sign = version.empty() ? sign : "";
    }
    std::erase(clauses, "");
    return pypi::SpecifierSet::parse(join(clauses, ",") + sign);
}

std::vector<pypi::SpecifierSet> poetry_alternatives(const std::string& text, bool is_python) {
    const std::string single_bars = replace_all(text, "||", "|");
    const auto all = transformed(split(single_bars, '|'), [](std::string_view alternative) {
        return poetry_specifiers(std::string(alternative));
    });
    auto usable = all;
    std::erase_if(usable, [=](const auto& range) {
        return is_python && pythons_within(range.str()).empty();
    });
    return usable.empty() ? all : usable;
}

pypi::Marker poetry_python_marker(const std::string& text) {
    std::vector<std::string> alternatives;
    for (const pypi::SpecifierSet& range : poetry_alternatives(text, false)) {
        std::vector<std::string> conditions;
        for (const pypi::Specifier& clause : range.clauses()) {
            const std::string written = clause.str();
            const std::size_t start = written.find_first_not_of("<>=!~");
            conditions.push_back(fmt::format(
                "python_{}version {} '{}'", clause.version.release_size() > 2 ? "full_" : "",
                written.substr(0, start), written.substr(std::min(start, written.size()))));
        }
        if (conditions.empty()) {
            return {};
        }
        alternatives.push_back(join(conditions, " and "));
    }
    return pypi::Marker::parse(join(alternatives, " or "));
}

pypi::Marker poetry_marker(const TomlValue& entry) {
    pypi::Marker marker;
    for (const TomlValue& field : entry.items) {
        if (field.has_key("python") || field.has_key("platform") || field.has_key("markers")) {
            marker = field.parsed([&](const std::string& text) {
                return pypi::Marker::both(
                    marker, field.has_key("python") ? poetry_python_marker(text)
                            : field.has_key("markers")
                                ? pypi::Marker::parse(text)
                                : pypi::Marker::parse("sys_platform == '" + text + "'"));
            });
        }
    }
    return marker;
}

namespace {

class PoetryTranslation {
public:
    PoetryTranslation(SpecReading& reading, const TomlValue& document, const TomlValue& poetry)
        : reading_(reading), original_(document), poetry_(poetry), result_(document) {}

    TomlValue translate() {
        if (const TomlValue* name = poetry_.find("name");
            name != nullptr && !has_standard("name")) {
            slot({"project", "name"}, *name) = *name;
        }
        if (const TomlValue* table = poetry_.find("dependencies")) {
            translate_main(*table);
        }
        if (const TomlValue* table = poetry_.find("dev-dependencies")) {
            translate_group("dev", *table);
        }
        for (const TomlValue& group : members_in(poetry_.find("group"))) {
            if (const TomlValue* table = group.find("dependencies")) {
                translate_group(group.key, *table);
            }
            for (const TomlValue* included : list_in(group.find("include-groups"))) {
                TomlValue item{.file = included->file, .begin = included->begin};
                item.add("include-group", *included);
                append({"dependency-groups", group.key}, item);
            }
        }
        translate_indexes();
        return std::move(result_);
    }

private:
    bool has_standard(std::string_view key) const {
        return member_at(original_, fmt::format("project.{}", key)) != nullptr;
    }

    /// The value at `path`, which is made as a table if it is not there.
    TomlValue& slot(const std::vector<std::string>& path, const TomlValue& origin) {
        TomlValue* value = &result_;
        for (const std::string& key : path) {
            if (value->find(key) == nullptr) {
                value->add(key, {.file = origin.file, .begin = origin.begin});
            }
            value = &value->items[value->find(key) - value->items.data()];
        }
        return *value;
    }

    void append(const std::vector<std::string>& path, const TomlValue& item) {
        TomlValue& list = slot(path, item);
        list.type = TomlValue::Type::array;
        list.items.push_back(item);
    }

    std::string specifiers_of(const std::string& name, const TomlValue& version) {
        const JoinedRanges joined = version.parsed([&name](const std::string& text) {
            return join_alternatives(poetry_alternatives(text, name == "python"));
        });
        if (!joined.is_whole) {
            reading_.leave({reading_.file, version.begin.line}, name + " " + version.text,
                           "a request cannot have such a gap, so it would be `" +
                               joined.range.str() + "`",
                           "keep the alternative that you want");
        }
        return joined.range.str();
    }

    /// One alternative of a dependency as PEP 508. Its source goes to uv's table.
    TomlValue request_of(const std::string& name, const TomlValue& entry) {
        const pypi::Marker marker = poetry_marker(entry);
        TomlValue source{.file = entry.file, .begin = entry.begin};
        std::vector<std::string> extras;
        for (const TomlValue& field : entry.items) {
            if (field.has_key("extras")) {
                for (const TomlValue* extra : field.as_list()) {
                    extras.push_back(extra->as_text());
                }
            }
            if (field.has_key("allow-prereleases") && field.as_boolean()) {
                reading_.warn({reading_.file, field.begin.line},
                              "`" + name + "` gets a pre-release only if no release fits",
                              "to have one, name it in the request, as in `>=2.0rc1`");
            }
            source.add(field.has_key("source")    ? "index"
                       : field.has_key("develop") ? "editable"
                       : field.has_key("file")    ? "path"
                                                  : field.key,
                       field.has_key("git") ? field.string_here(git_location(field.as_text()))
                                            : field);
        }
        if (!marker.empty()) {
            source.add("marker", entry.string_here(marker.str()));
        }
        const auto origins = {"index", "git", "path", "url"};
        if (std::ranges::any_of(origins, [&](auto key) { return source.find(key); })) {
            append({"tool", "uv", "sources", name}, source);
        }
        const TomlValue* version = entry.is_table() ? entry.find("version") : &entry;
        return entry.string_here(
            fmt::format("{}[{}]{}{}", name, join(extras, ","),
                        version == nullptr ? "" : specifiers_of(name, *version),
                        marker.empty() ? "" : "; " + marker.str()));
    }

    /// Beside the standard list, Poetry's own only narrows the requests and says where they come
    /// from.
    void translate_main(const TomlValue& table) {
        for (const TomlValue& dependency : table.as_table()) {
            if (dependency.has_key("python")) {
                if (!has_standard("requires-python")) {
                    TomlValue python = dependency.string_here(specifiers_of("python", dependency));
                    python.key = "requires-python";
                    slot({"project", python.key}, dependency) = python;
                }
                continue;
            }
            for (const TomlValue* entry : dependency.as_list()) {
                const TomlValue request = request_of(dependency.key, *entry);
                if (entry->find("optional") != nullptr && entry->find("optional")->as_boolean()) {
                    add_to_extras(dependency.key, request);
                } else if (!has_standard("dependencies")) {
                    append({"project", "dependencies"}, request);
                } else if (!entry->is_table() || entry->find("version") != nullptr) {
                    auto limit =
                        request.parsed([](auto& text) { return pypi::Requirement::parse(text); });
                    limit.extras.clear();
                    append({"tool", "uv", "constraint-dependencies"},
                           request.string_here(limit.str()));
                }
            }
        }
    }

    void add_to_extras(const std::string& name, const TomlValue& request) {
        for (const TomlValue& extra : members_in(poetry_.find("extras"))) {
            for (const TomlValue* member : extra.as_list()) {
                if (pypi::normalize_name(member->as_text()) == pypi::normalize_name(name)) {
                    append({"project", "optional-dependencies", extra.key}, request);
                }
            }
        }
    }

    void translate_group(const std::string& name, const TomlValue& table) {
        slot({"dependency-groups", name}, table).type = TomlValue::Type::array;
        for (const TomlValue& dependency : table.as_table()) {
            for (const TomlValue* entry : dependency.as_list()) {
                append({"dependency-groups", name}, request_of(dependency.key, *entry));
            }
        }
    }

    /// A primary source takes PyPI's place, and a supplemental one follows it.
    void translate_indexes() {
        std::vector<TomlValue> first;
        std::vector<TomlValue> later;
        for (TomlValue index : members_in(poetry_.find("source"))) {
            const TomlValue* priority = index.find("priority");
            const std::string rank = priority != nullptr ? to_lower(priority->as_text())
                                     : index.find("secondary") != nullptr ? "secondary"
                                                                          : "primary";
            if (index.find("url") == nullptr) {
                index.add("url", index.string_here("pypi"));
            }
            index.add("explicit", TomlValue::of_boolean(rank == "explicit"));
            (rank == "primary" || rank == "default" ? first : later).push_back(std::move(index));
        }
        if (first.empty() && !later.empty()) {
            first.emplace_back().add("url", TomlValue::of("pypi"));
        }
        first.insert(first.end(), later.begin(), later.end());
        const auto last = std::find_if(first.rbegin(), first.rend(), [](const TomlValue& index) {
            return index.find("explicit") == nullptr || !index.find("explicit")->as_boolean();
        });
        if (last != first.rend()) {
            last->add("default", TomlValue::of_boolean(true));
        }
        for (const TomlValue& index : first) {
            append({"tool", "uv", "index"}, index);
        }
    }

    SpecReading& reading_;
    const TomlValue& original_;
    const TomlValue& poetry_;
    TomlValue result_;
};

} // namespace

TomlValue with_poetry_translated(SpecReading& reading, const TomlValue& document) {
    const TomlValue* poetry = member_at(document, "tool.poetry");
    return poetry == nullptr ? document : PoetryTranslation(reading, document, *poetry).translate();
}

} // namespace lockstep::interop
