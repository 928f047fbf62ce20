#pragma once

// A generation's bytecode file holds the code of all its modules, so that an import costs a shared
// file system one lookup, and writes nothing. It lies at the tree's top, outside the inventory, and
// hook/bytecode.py reads it. Its numbers have 8 bytes, the lowest first:
//
//   records   of each source, as in CompiledSource, by package and then by path
//   rows      for each record its offset and size, and its source's size and time in nanoseconds
//   names     for each row its source's path in the tree, and a zero byte
//   footer    the offset and count of the rows, the first 12 digits of the generation's name, the
//             format's name, and a CRC-32 of all before it in 4 bytes
//
// The hook trusts no row: a record has its own checksum, its source's hash and its source's path.

#include "install/environment/prefix.hpp"

#include <functional>

namespace lockstep {

inline constexpr const char* bytecode_file_name = ".lockstep-bytecode";

/// Gives the bytes of the bytecode part of this name, or none, in place of the store.
using GivenBytecode = std::function<std::string(const std::string& part_name)>;

struct BytecodeFileRequest {
    const Prefix& prefix;
    std::string generation;
    const TreeRequest& tree;
    /// Where the tree lies if this run has just filled it, so that its sources need no hashing.
    fs::path draft{};
    GivenBytecode given{};

    fs::path folder() const { return draft.empty() ? prefix.folder(generation) : draft; }
};

/// Whether a generation should have the file, and has none that looks as it was written. It should
/// on a shared file system, or if the bytecode is given. Reads no file.
bool lacks_bytecode_file(const BytecodeFileRequest& request);

/// Writes the file in one step. Only on a shared file system does it compile what is not at hand.
/// Python runs without the file, so a failure is only reported. Needs the prefix's lock.
void write_bytecode_file(const BytecodeFileRequest& request, const PackageSupply& supply);

/// Reads every byte. An absent file is not damaged, and one from a tree with another digest is.
bool has_damaged_bytecode_file(const fs::path& tree, const Sha256& digest);

} // namespace lockstep
