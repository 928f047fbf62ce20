#pragma once

#include "base/document/toml_value.hpp"
#include "lockfiles/spec/target_spec.hpp"

namespace lockstep {

/// The key of `[tool.lockstep]` that lists the keys of `[tool.uv]` which are not to be followed.
inline constexpr const char* ignore_uv_key = "ignore-uv";

/// What `[tool.uv]` says, less the keys that `[tool.lockstep]` ignores. From one file, lockstep
/// installs what uv would, or stops. Each function throws a located Error.
class UvTable {
public:
    explicit UvTable(const TomlValue& document);

    /// Null if the key is absent or ignored.
    const TomlValue* find(std::string_view key) const { return table_.find(key); }

    /// Gives a copy of `[tool.lockstep]` the settings that it does not make itself.
    void add_settings(TomlValue& manifest) const;

    /// Throws Error if the target has two groups that `conflicts` keeps apart. Its groups are not
    /// yet folded.
    void check_conflicts(const TargetSpec& spec) const;
    /// The groups that a new target must switch off, so that it has one of each set in `conflicts`.
    std::vector<std::string> rival_groups(const TargetFacts& facts) const;

private:
    std::vector<std::vector<std::string>> conflicting_sets() const;

    const TomlValue& document_;
    TomlValue table_;
};

/// A relative path as a manifest writes it, with a `.` first. Any other location stays.
std::string dotted_path(const std::string& location);
/// The hint that ends with the line with which a target does without a group.
std::string group_off_hint(const TargetSpec& spec, const std::string& group);

/// Whether a key of `[tool.uv]` is read elsewhere, or says nothing about what is installed.
bool is_settled_uv_key(const TomlValue& value);

} // namespace lockstep
