#include "lockfiles/manifest/edits.hpp"

#include "base/document/toml_editor.hpp"
#include "base/document/toml_text.hpp"
#include "base/secrets.hpp"
#include "base/text.hpp"
#include "base/text_encoding.hpp"
#include "lockfiles/manifest/manifest.hpp"
#include "lockfiles/manifest/pin_edits.hpp"
#include "lockfiles/spec/freshness.hpp"
#include "lockfiles/spec/settings.hpp"
#include "packages/pypi/name.hpp"

#include <fmt/format.h>
#include <set>

namespace lockstep {
namespace {

using Test = std::function<bool(const std::string&)>;

std::string key_of(Ecosystem list) {
    return list == Ecosystem::pypi ? "pypi" : "conda";
}

/// The shared settings or one target's, in a valid manifest that is being edited.
class Scope {
public:
    Scope(TomlEditor& editor, std::string target) : editor_(editor), target_(std::move(target)) {}

    const TomlValue* find(const std::string& key, const Test& wanted) const {
        for (const TomlValue* item : list_in(table().find(key))) {
            if (wanted(item->text)) {
                return item;
            }
        }
        return nullptr;
    }

    void append(const std::string& key, const std::string& item) const {
        editor_.append_item(table(), "targets." + toml_key(target_), key, item);
    }

    /// Whether anything was removed.
    bool remove(const std::string& key, const Test& unwanted) const {
        bool removed = false;
        for (; const TomlValue* item = find(key, unwanted); removed = true) {
            editor_.remove_item(*table().find(key), *item);
        }
        return removed;
    }

    std::vector<RequestName> requests() const {
        std::vector<RequestName> names;
        for (const Ecosystem list : {Ecosystem::pypi, Ecosystem::conda}) {
            for (const TomlValue* item : list_in(table().find(key_of(list)))) {
                names.push_back(RequestName::of(list, item->text));
            }
        }
        return names;
    }

private:
    const TomlValue& table() const {
        if (target_.empty()) {
            return editor_.document();
        }
        for (const TomlValue& table : editor_.document().find("targets")->items) {
            if (table.key == target_) {
                return table;
            }
        }
        throw Error(ErrorCode::usage, "there is no target `" + target_ + "`");
    }

    TomlEditor& editor_;
    std::string target_;
};

/// Requests with one identity are alternatives, of which a list should hold one.
std::string identity(Ecosystem list, const std::string& request) {
    if (list == Ecosystem::conda) {
        return RequestName::of(list, request).name;
    }
    const auto parsed = pypi::Requirement::parse(trim(request));
    return parsed.name + ";" + parsed.marker.str();
}

/// What replaces an entry: the request as typed, with the extras and the version of the entry
/// where it gives none of its own.
std::string merged(Ecosystem list, const std::string& entry, const std::string& typed) {
    if (pypi::is_valid_name(typed)) {
        return entry;
    }
    if (list == Ecosystem::conda) {
        return typed;
    }
    const auto old = pypi::Requirement::parse(trim(entry));
    const auto given = pypi::Requirement::parse(typed);
    auto request = given.specifiers.empty() && given.url.empty() ? old : given;
    request.extras = given.extras.empty() ? old.extras : given.extras;
    if (request.str() == given.str()) {
        return typed;
    }
    return request.str() == old.str() ? entry : request.str();
}

void check_request(Ecosystem list, const std::string& request, const ManifestFile& manifest) {
    try {
        if (RequestName::of(list, request).name == "python" && list == Ecosystem::pypi) {
            throw Error(ErrorCode::usage, "Python itself is not a package to add", {},
                        "choose it with `lockstep init --python 3.12`, or the `python` line of " +
                            manifest.name);
        }
    } catch (const Error& failure) {
        throw Error(ErrorCode::usage, without_secrets(failure.what()), failure.causes(),
                    without_secrets(failure.hint()));
    }
}

bool remove_named(const Scope& scope, std::optional<Ecosystem> only, const std::string& name,
                  const conda::ProjectNames& names) {
    bool removed = false;
    for (const Ecosystem list : {Ecosystem::pypi, Ecosystem::conda}) {
        if (only.value_or(list) == list) {
            removed |= scope.remove(key_of(list), [&](const std::string& request) {
                return is_named(RequestName::of(list, request), name, names);
            });
        }
    }
    return removed;
}

bool opt_out(TomlEditor& editor, const std::string& target, std::optional<Ecosystem> only,
             const std::string& name, const conda::ProjectNames& names) {
    const Scope own(editor, target);
    for (const RequestName& shared : Scope(editor, "").requests()) {
        const auto covers = [&](const std::string& entry) {
            return is_named(shared, entry, names);
        };
        if (only.value_or(shared.list) == shared.list && is_named(shared, name, names) &&
            own.find("without", covers) == nullptr) {
            own.append("without", shared.name);
            return true;
        }
    }
    return false;
}

Error not_requested(const Manifest& manifest, const std::string& target, const std::string& name) {
    std::vector<std::string> known;
    for (const TargetSpec& spec : manifest.targets) {
        for (const RequestName& request : request_names(spec.requests)) {
            if (request.name != name && (target.empty() || target == spec.name)) {
                known.push_back(request.name);
            }
        }
    }
    const auto close = nearest(name, known);
    return {ErrorCode::not_found,
            fmt::format("{} does not ask for `{}`",
                        target.empty() ? "the manifest" : "target `" + target + "`", name),
            {},
            close ? "did you mean `" + *close + "`?"
                  : "if another package needs it, `lockstep why " + name + "` shows which"};
}

/// The facts that a new target states. The CPU level is left to the user, because it would bar
/// the target from a login node with an older processor.
TomlValue stated_facts(TargetFacts facts) {
    facts.cpu.clear();
    return settings().write({.facts = std::move(facts)});
}

std::string target_block(const std::string& name, const TomlValue& facts) {
    static const std::map<std::string, std::string> comments{
        {"glibc", "the oldest C library among these machines"},
        {"cuda", "the newest CUDA that their driver supports"},
        {"gpu", "the compute capabilities that must work"},
        {"ipu", "the version of the Poplar SDK"}};
    std::string block = "[targets." + toml_key(name) + "]\n";
    for (const TomlValue& fact : facts.items) {
        const std::string line = fact.key + " = " + toml_inline(fact);
        const auto comment = comments.find(fact.key);
        block += comment == comments.end() ? line + "\n"
                                           : fmt::format("{:<22} # {}\n", line, comment->second);
    }
    return block;
}

void expect_same_facts(const TargetSpec& present, TargetFacts facts) {
    facts.cpu = present.facts.cpu;
    const auto changes = spec_changes({.facts = present.facts}, {.facts = facts});
    if (!changes.empty()) {
        throw Error(ErrorCode::conflict, "there is already a target `" + present.name + "`",
                    {"on this machine, " + list_in_words(changes)},
                    "choose another name, or replace its facts in " + present.manifest.name +
                        " with:\n" +
                        std::string(trim(target_block(present.name, stated_facts(facts)))));
    }
}

/// `editable` belongs to the request. Other build settings stay, since a dependency may need them.
void end_editable(TomlEditor& editor, const std::string& name) {
    const TomlValue* builds = editor.find({"build"});
    for (const TomlValue& build : members_in(builds)) {
        const TomlValue* editable = build.is_table() ? build.find("editable") : nullptr;
        if (editable != nullptr && pypi::normalize_name(build.key) == pypi::normalize_name(name)) {
            build.items.size() == 1 ? editor.remove_member(*builds, build)
                                    : editor.remove_member(build, *editable);
            return;
        }
    }
}

} // namespace

std::string add_requests(std::string_view bytes, const std::string& file, const std::string& target,
                         Ecosystem list, const std::vector<std::string>& requests) {
    const Manifest manifest = parse_manifest(bytes, file);
    TomlEditor editor(bytes, file);
    const Scope scope(editor, target);
    std::set<std::string> added;
    for (const std::string& typed : requests) {
        const std::string request(trim(typed));
        check_request(list, request, manifest.shared.manifest);
        const TomlValue* present = scope.find(key_of(list), [&](const std::string& other) {
            return identity(list, other) == identity(list, request);
        });
        // Two requests of one command, such as `a>=1` and `a<2`, both count.
        const bool is_second = !added.insert(identity(list, request)).second;
        const std::string entry = present == nullptr ? "" : present->text;
        const std::string text = present == nullptr ? request : merged(list, entry, request);
        if (present == nullptr || (is_second && text != entry)) {
            scope.append(key_of(list), request);
        } else if (text != entry) {
            editor.replace_values({{present, TomlValue::of(text)}});
        }
        if (list == Ecosystem::conda) {
            release_pins(editor, target, std::vector{conda::MatchSpec::parse(request)});
        } else if (const auto parsed = pypi::Requirement::parse(request); parsed.marker.empty()) {
            release_pins(editor, target, std::vector{parsed});
        }
    }
    return editor.bytes();
}

std::string remove_requests(std::string_view bytes, const std::string& file,
                            const std::string& target, std::optional<Ecosystem> only,
                            const std::vector<std::string>& names) {
    const Manifest manifest = parse_manifest(bytes, file);
    TomlEditor editor(bytes, file);
    const Scope shared(editor, "");
    for (const std::string& typed : names) {
        const std::string name(trim(typed.substr(0, typed.find_first_of("[<>=!~;@"))));
        bool removed = false;
        for (const TargetSpec& spec : manifest.targets) {
            if (!target.empty() && target != spec.name) {
                continue;
            }
            const conda::ProjectNames mapping(spec.sources.conda_names);
            removed |= remove_named(Scope(editor, spec.name), only, name, mapping);
            removed |= target.empty() ? remove_named(shared, only, name, mapping)
                                      : opt_out(editor, target, only, name, mapping);
        }
        if (!removed) {
            throw not_requested(manifest, target, name);
        }
        remove_pins(editor, target, only, name);
        if (target.empty() && only != Ecosystem::conda) {
            end_editable(editor, name);
        }
    }
    for (const TargetSpec& spec : manifest.targets) {
        const conda::ProjectNames mapping(spec.sources.conda_names);
        Scope(editor, spec.name).remove("without", [&](const std::string& entry) {
            return std::ranges::none_of(shared.requests(), [&](const RequestName& request) {
                return is_named(request, entry, mapping);
            });
        });
    }
    return editor.bytes();
}

std::string add_target(std::string_view bytes, const std::string& file, const std::string& name,
                       const TargetFacts& facts) {
    check_target_name(name);
    reject_conflict_markers(decode_text(bytes, file), file, manifest_conflict_hint);
    TomlEditor editor(bytes, file);
    const TomlValue* targets = editor.document().find("targets");
    if (targets != nullptr && (!targets->is_table() || !targets->items.empty())) {
        for (const TargetSpec& present : parse_manifest(bytes, file).targets) {
            if (to_lower(present.name) == to_lower(name)) {
                expect_same_facts(present, facts);
                return std::string(bytes);
            }
        }
    }
    TomlValue stated = stated_facts(facts);
    for (const char* key : {"cuda", "rocm", "ipu"}) {
        if (editor.document().find(key) != nullptr && stated.find(key) == nullptr) {
            stated.add(key, TomlValue::of_boolean(false));
        }
    }
    if (targets != nullptr && editor.is_inline(*targets)) {
        editor.append_inline_member(*targets, toml_key(name) + " = " + toml_inline(stated));
    } else {
        editor.append_block(target_block(name, stated));
    }
    return editor.bytes();
}

std::string starter_manifest(const std::string& python, const std::string& target,
                             const TargetFacts& facts) {
    check_target_name(target);
    return fmt::format(
        R"(# What this project needs. `lockstep lock` turns it into exact files, listed in lockstep.lock.
# Commit both, and `lockstep sync` installs the same files on every machine.

# lockstep installs this Python for you.
python = {}

# Python packages, written as for pip: "numpy", "torch==2.10.0". Or run `lockstep add numpy`.
pypi = []

# Programs and libraries from conda-forge: "ffmpeg>=7". Or run `lockstep add --conda ffmpeg`.
conda = []

# A target is a kind of machine. To add one, run `lockstep probe --add NAME` on it.
{})",
        toml_quote(parse_python_setting(python)), target_block(target, stated_facts(facts)));
}

TargetFacts portable_facts(TargetFacts host) {
    // torch's wheels need 2.28, and IBM's for Power need 2.34.
    const Level newest_needed{2, host.platform == Platform::linux_ppc64le ? 34U : 28U};
    if (host.glibc) {
        host.glibc = std::min(*host.glibc, newest_needed);
    }
    host.ipu.clear();
    return host;
}

} // namespace lockstep
