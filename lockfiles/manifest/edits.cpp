#include "lockfiles/manifest/edits.hpp"

#include "base/document/toml_editor.hpp"
#include "base/document/toml_text.hpp"
#include "base/text.hpp"
#include "base/text_encoding.hpp"
#include "lockfiles/manifest/manifest.hpp"
#include "lockfiles/manifest/python_ranges.hpp"
#include "lockfiles/manifest/uv_table.hpp"
#include "lockfiles/spec/freshness.hpp"
#include "lockfiles/spec/settings.hpp"

#include <fmt/format.h>

namespace lockstep {
namespace {

/// The facts that a new target states. The CPU level is left to the user, because it would bar
/// the target from a login node with an older processor.
TomlValue stated_facts(TargetFacts facts) {
    facts.cpu.clear();
    return settings().write({.facts = std::move(facts)});
}

std::string target_block(const ManifestFile& file, const std::string& name,
                         const TomlValue& facts) {
    static const std::map<std::string, std::string> comments{
        {"glibc", "the oldest C library among these machines"},
        {"cuda", "the newest CUDA that their driver supports"},
        {"gpu", "the compute capabilities that must work"},
        {"ipu", "the version of the Poplar SDK"}};
    std::string block = file.heading("targets." + toml_key(name)) + "\n";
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
                        std::string(trim(
                            target_block(present.manifest, present.name, stated_facts(facts)))));
    }
}

} // namespace

std::string add_target(std::string_view bytes, const std::string& file, const std::string& name,
                       const TargetFacts& facts) {
    check_target_name(name);
    reject_conflict_markers(decode_text(bytes, file), file, manifest_conflict_hint);
    const ManifestFile kind = ManifestFile::at(file);
    TomlEditor editor(bytes, file, kind.root_table);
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
    TomlValue rivals;
    if (kind.is_pyproject()) {
        const TomlEditor whole(bytes, file);
        for (const std::string& group : UvTable(whole.document()).rival_groups(facts)) {
            rivals.add(group, TomlValue::of_boolean(false));
        }
    }
    if (targets != nullptr && editor.is_inline(*targets)) {
        editor.append_inline_member(*targets, toml_key(name) + " = " + toml_inline(stated));
    } else {
        editor.append_block(target_block(kind, name, stated));
    }
    editor.set_members({"targets", name, "groups"}, rivals);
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
        toml_quote(parse_python_setting(python)), target_block({}, target, stated_facts(facts)));
}

std::string starter_pyproject(const std::string& name, const std::string& python) {
    const std::vector<pypi::Version> pythons = pythons_within(parse_python_setting(python));
    const std::string range =
        pythons.empty() ? "" : fmt::format("requires-python = \">=3.{}\"\n", pythons[0].number(1));
    return fmt::format("[project]\nname = {}\nversion = \"0.1.0\"\n{}dependencies = []\n",
                       toml_quote(name), range);
}

std::string with_lockstep_table(std::string_view bytes, const std::string& file,
                                const std::string& python) {
    const std::string root = ManifestFile::pyproject().root_table;
    const std::string setting = parse_python_setting(python);
    TomlEditor editor(bytes, file);
    if (member_at(editor.document(), root) == nullptr) {
        editor.append_block("[" + root + "]\n");
    }
    editor.set_root(root);
    if (!setting.empty()) {
        TomlValue members;
        members.add("python", TomlValue::of(setting));
        editor.set_members({}, members);
    }
    return editor.bytes();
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
