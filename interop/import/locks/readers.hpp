#pragma once

#include "base/document/toml_value.hpp"
#include "interop/import/locks/foreign_lock.hpp"
#include "interop/import/table_members.hpp"

namespace lockstep::interop::locks {

// Each reader fills in a lock that has its format and file.
void read_pylock(const TomlValue& root, ForeignLock& lock);
void read_uv(const TomlValue& root, ForeignLock& lock);
void read_pixi(const TomlValue& root, ForeignLock& lock);
void read_conda_lock(const TomlValue& root, ForeignLock& lock);
void read_explicit(std::string_view text, ForeignLock& lock);

// What the readers share. Each failure is placed at the value.

/// A member, or an empty table if it is missing.
const TomlValue& member(const TomlValue& table, std::string_view key);
const TomlValue& required(const TomlValue& table, std::string_view key);
/// A member's items; none if it is missing or null.
const std::vector<TomlValue>& items_at(const TomlValue& table, std::string_view key);
std::vector<std::string> texts_at(const TomlValue& table, std::string_view key);

std::string project_name(const TomlValue& value);
/// The normal form of a PEP 440 version, or "".
std::string version_at(const TomlValue& table, std::string_view key);
pypi::Marker marker_in(const TomlValue& value);
/// The markers of a list, as they are written.
std::vector<std::string> markers_at(const TomlValue& table, std::string_view key);
pypi::SpecifierSet python_range_at(const TomlValue& table, std::string_view key);
std::optional<Timestamp> time_at(const TomlValue& table, std::string_view key);
/// The failure for a format's version that this lockstep does not read.
Error unknown_version(const TomlValue& version, const ForeignLock& lock, std::string_view known,
                      const std::string& hint = "a newer lockstep may read it");

/// Gives a file one hash. Throws Error unless the digest suits the algorithm.
void take_hash(PackageFile& file, std::string_view algorithm, std::string_view digest);
/// Takes those members of `table` that are named after a hash algorithm.
void take_hashes(PackageFile& file, const TomlValue& table);

/// A file without a hash. Its URL loses any secret and fragment.
PackageFile file_at(std::string_view location);
/// Takes the `size` and `upload-time` of a pylock.toml or a uv.lock.
void take_size_and_time(PackageFile& file, const TomlValue& table);
/// Takes a conda package's channel, subdir, name, version and build from the address of its
/// file. Throws Error if that has another shape.
LockEntry conda_entry(std::string_view url);
bool is_conda_file(std::string_view location);
bool is_subdir(std::string_view name);
/// Makes `entry` a git source from `[git+]URL[@REF][?subdirectory=X][#COMMIT or subdirectory=X]`.
void take_git(LockEntry& entry, std::string_view url);

} // namespace lockstep::interop::locks
