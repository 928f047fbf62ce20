#include "interop/import/manifest/adapting.hpp"

#include "base/lists.hpp"
#include "base/secrets.hpp"
#include "base/url.hpp"
#include "interop/import/locations.hpp"
#include "lockfiles/manifest/python_ranges.hpp"

#include <algorithm>
#include <fmt/format.h>
#include <ranges>
#include <set>
#include <utility>

namespace lockstep::interop {
namespace {

enum class LocationKind { index, channel, links, request };
using LocationVisit = std::function<void(std::string&, LocationKind)>;

void visit_locations(Import& import, const LocationVisit& visit) {
    const auto each = [&](auto&& locations, LocationKind kind) {
        for (std::string& location : locations) {
            visit(location, kind);
        }
    };
    import.for_each_settings([&](ImportedSettings& settings) {
        std::vector<std::string> none;
        each(settings.indexes ? *settings.indexes : none, LocationKind::index);
        each(settings.extra_indexes, LocationKind::index);
        each(settings.channels ? *settings.channels : none, LocationKind::channel);
        each(settings.find_links, LocationKind::links);
        each(std::views::values(settings.package_index), LocationKind::index);
        each(std::views::values(settings.sources), LocationKind::links);
        for (auto* list : {&settings.pypi, &settings.constraints, &settings.overrides}) {
            each(std::views::transform(*list, &pypi::Requirement::url), LocationKind::request);
        }
        for (auto& build : settings.builds) {
            each(std::views::transform(build.second.pypi, &pypi::Requirement::url),
                 LocationKind::request);
        }
        each(std::views::transform(settings.conda, &conda::MatchSpec::channel),
             LocationKind::channel);
        for (Requests& group : std::views::values(settings.groups)) {
            each(std::views::transform(group.pypi, &pypi::Requirement::url), LocationKind::request);
            each(std::views::transform(group.conda, &conda::MatchSpec::channel),
                 LocationKind::channel);
        }
    });
}

/// An address of a file that has a login or a conda token.
struct WrittenLogin {
    std::string start;         ///< from the scheme to the end of the host, or of the token
    std::string start_without; ///< the same without them
    std::string place;         ///< see `place_named_by`
};

/// A bare address without its revision, query, fragment and final slashes.
std::string place_named_by(std::string_view bare) {
    return std::string(without_final_slashes(bare.substr(0, bare.find_first_of("@?#"))));
}

std::vector<WrittenLogin> logins_in(std::string_view text) {
    std::vector<WrittenLogin> logins;
    const char* last_address = nullptr;
    for (const AddressSecret& secret : address_secrets(text)) {
        if (!secret.is_login()) {
            continue;
        }
        if (std::exchange(last_address, secret.address.data()) == secret.address.data()) {
            logins.pop_back();
        }
        const std::string_view address = without_git_prefix(secret.address);
        const std::string_view end = secret.field.ends_with('@') ? secret.host : secret.field;
        const std::string start(address.begin(), end.end());
        logins.push_back(
            {start, without_any_login(start), place_named_by(without_any_login(address))});
    }
    return logins;
}

/// An address with a login is no public one, whatever its host.
std::string built_in_name(const std::string& address, LocationKind kind) {
    if (!is_url(address) || without_any_login(address) != address) {
        return address;
    }
    return kind == LocationKind::index ? index_name(address) : channel_name(address);
}

/// Gives the built-in name for each of the file's own names that stands for a built-in index.
std::map<std::string, std::string> drop_built_in_sources(ImportedSettings& settings) {
    std::map<std::string, std::string> renamed;
    for (const auto& [name, address] : settings.sources) {
        if (std::string known = built_in_name(address, LocationKind::index);
            is_url(address) && !is_url(known)) {
            renamed[name] = std::move(known);
        }
    }
    std::erase_if(settings.sources, [&](auto& entry) { return renamed.contains(entry.first); });
    return renamed;
}

template <typename Map>
void assign_all(Map& into, const Map& more) {
    for (const auto& [key, value] : more) {
        into.insert_or_assign(key, value);
    }
}

std::string pin_in_words(const Pin& pin) {
    return pin.version + (pin.build.empty() ? "" : ", build " + pin.build);
}

/// Files that pin one release may each list the hashes of their own platform.
void combine_pins(std::map<std::string, Pin>& into, const std::map<std::string, Pin>& later,
                  std::vector<std::string>& clashes) {
    for (const auto& [name, pin] : later) {
        Pin& both = into.try_emplace(name, pin).first->second;
        if (both.version != pin.version || both.build != pin.build) {
            clashes.push_back(fmt::format("its pin of `{}` at {} replaces an earlier file's at {}",
                                          name, pin_in_words(pin), pin_in_words(both)));
            both = pin;
        }
        append_all(both.hashes, pin.hashes);
        both.hashes = sort_unique(std::move(both.hashes));
    }
}

void combine_settings(ImportedSettings& into, const ImportedSettings& later,
                      std::vector<std::string>& clashes) {
    const auto clash = [&clashes](const std::string& what) {
        clashes.push_back(fmt::format("its {} replaces an earlier file's", what));
    };
    const auto combine_texts = [&clash](auto& table, const auto& more, std::string_view what) {
        for (const auto& [name, text] : more) {
            if (table.contains(name) && table.at(name) != text) {
                clash(fmt::format("{} `{}`", what, name));
            }
            table.insert_or_assign(name, text);
        }
    };
    const auto python = python_of_both(into.python, later.python);
    if (!python) {
        clashes.push_back(
            fmt::format("its Python {} replaces an earlier file's {}", later.python, into.python));
    }
    into.python = python.value_or(later.python);
    if (!into.torch_backend.empty() && !later.torch_backend.empty() &&
        into.torch_backend != later.torch_backend) {
        clash("source of torch");
    }
    append_all(into.only_binary, later.only_binary);
    append_all(into.pypi, later.pypi);
    append_all(into.conda, later.conda);
    for (const auto& [name, group] : later.groups) {
        append_all(into.groups[name].pypi, group.pypi);
        append_all(into.groups[name].conda, group.conda);
    }
    append_all(into.constraints, later.constraints);
    append_all(into.overrides, later.overrides);
    append_all(into.extra_indexes, later.extra_indexes);
    append_all(into.find_links, later.find_links);
    for (const auto list : {&ImportedSettings::indexes, &ImportedSettings::channels}) {
        if (const auto& more = later.*list) {
            append_all(into.*list ? *(into.*list) : (into.*list).emplace(), *more);
        }
    }
    combine_texts(into.sources, later.sources, "address of");
    combine_texts(into.package_index, later.package_index, "index for");
    combine_pins(into.pypi_pins, later.pypi_pins, clashes);
    combine_pins(into.conda_pins, later.conda_pins, clashes);
    combine_texts(into.variables, later.variables, "value of");
    for (const auto& [name, build] : later.builds) {
        BuildSettings& both = into.builds.try_emplace(name, build).first->second;
        both.from_source |= build.from_source;
        both.editable |= build.editable;
        combine_texts(both.config_settings, build.config_settings, "build setting");
        combine_texts(both.variables, build.variables, "build variable");
        both.metadata = build.metadata ? build.metadata : both.metadata;
        for (const std::string& locked : build.locked) {
            add_once(both.locked, locked);
        }
        for (const pypi::Requirement& need : build.pypi) {
            if (!contains(transformed(both.pypi, &pypi::Requirement::str), need.str())) {
                both.pypi.push_back(need);
            }
        }
    }
    into.index_strategy = later.index_strategy ? later.index_strategy : into.index_strategy;
    into.prerelease = later.prerelease ? later.prerelease : into.prerelease;
    into.exclude_newer = later.exclude_newer ? later.exclude_newer : into.exclude_newer;
    into.torch_backend = later.torch_backend.empty() ? into.torch_backend : later.torch_backend;
}

template <typename Request>
void erase_namesakes(std::vector<Request>& from, const std::vector<Request>& others) {
    std::erase_if(from, [&](const Request& request) {
        return std::ranges::count(others, request.name, &Request::name) > 0;
    });
}

} // namespace

void adapt_locations(Import& import, const std::filesystem::path& folder,
                     const std::filesystem::path& project) {
    const auto renamed = drop_built_in_sources(import.shared);
    visit_locations(import, [&](std::string& location, LocationKind kind) {
        const bool may_be_name = kind == LocationKind::index || kind == LocationKind::channel;
        const std::size_t end = std::min(location.find('#'), location.size());
        const std::string path = without_relative_scheme(location.substr(0, end));
        if (may_be_name ? path.starts_with('.') : is_relative_location(path)) {
            const std::string way = location_from(project, folder / path);
            location.replace(0, end,
                             kind == LocationKind::request ? as_request_location(way) : way);
        } else if (kind == LocationKind::index && renamed.contains(location)) {
            location = renamed.at(location);
        } else if (may_be_name) {
            location = built_in_name(location, kind);
        }
    });
}

void combine_imports(Import& into, const Import& later, const std::string& file) {
    std::vector<std::string> clashes;
    combine_settings(into.shared, later.shared, clashes);
    for (const auto& [name, settings] : later.targets) {
        combine_settings(into.targets[name], settings, clashes);
    }
    append_all(into.remarks, later.remarks);
    append_all(into.parts, later.parts);
    append_all(into.default_groups, later.default_groups);
    for (const std::string& clash : std::set(clashes.begin(), clashes.end())) {
        into.remarks.emplace_back(
            Diagnostic{clash, "to keep both, import each file with a `--target`", Place{file}});
    }
    std::erase_if(into.remarks, [&](const ImportDiagnostic& remark) {
        const auto own = into.targets.find(remark.unserved);
        return own != into.targets.end() &&
               !(own->second.pypi_pins.empty() && own->second.conda_pins.empty());
    });
}

ImportedSettings settings_of_target(const Import& import, const std::string& target) {
    ImportedSettings all = import.shared;
    if (!import.targets.contains(target)) {
        return all;
    }
    const ImportedSettings& own = import.targets.at(target);
    erase_namesakes(all.pypi, own.pypi);
    erase_namesakes(all.conda, own.conda);
    all.indexes = own.indexes ? std::nullopt : all.indexes;
    all.channels = own.channels ? std::nullopt : all.channels;
    assign_all(all.pypi_pins, own.pypi_pins);
    assign_all(all.conda_pins, own.conda_pins);
    std::vector<std::string> no_clashes;
    combine_settings(all, own, no_clashes);
    return all;
}

void narrow_to_target(Import& import, const std::string& target) {
    import.targets[target] = settings_of_target(import, target);
    import.shared = {};
}

void restore_logins(Import& import, std::string_view text) {
    const std::vector<WrittenLogin> logins = logins_in(text);
    visit_locations(import, [&](std::string& location, LocationKind kind) {
        const std::string git = location.starts_with("git+") ? "git+" : "";
        for (const WrittenLogin& login : logins) {
            const std::string on_host = login.start_without + "/" + location;
            const bool is_named = kind == LocationKind::channel && location != "conda-forge" &&
                                  !is_url(location) && channel_name(on_host) == location;
            const std::string address = is_named ? on_host : location.substr(git.size());
            if (address.starts_with(login.start_without) && address == without_any_login(address) &&
                (login.place + "/").starts_with(place_named_by(address) + "/")) {
                location = git + login.start + address.substr(login.start_without.size());
                return;
            }
        }
    });
}

void name_secrets(Import& import, SecretNamer& namer) {
    visit_locations(import, [&](std::string& location, LocationKind) {
        location = namer.in_addresses(location);
    });
    import.for_each_settings([&namer](ImportedSettings& settings) {
        for (auto& [name, value] : settings.variables) {
            value = namer.in_value(name, value);
        }
        for (auto& [project, build] : settings.builds) {
            for (auto* table : {&build.config_settings, &build.variables}) {
                for (auto& [key, value] : *table) {
                    value = namer.in_value(key, value);
                }
            }
        }
    });
}

} // namespace lockstep::interop
