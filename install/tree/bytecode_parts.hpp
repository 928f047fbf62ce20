#pragma once

// A part is one package's bytecode for one Python, kept in the store as one file. It names each
// source by its path and hash, so a part that is out of date or incomplete is never wrong.

#include "install/plan/request.hpp"
#include "install/tree/batch_python.hpp"

namespace lockstep {

struct PythonSource {
    std::string path;   ///< in the tree
    std::string stored; ///< in the folder that it is read from
    std::uint64_t size = 0;
    Sha256 sha256;
};

struct CompiledSource {
    std::string path; ///< in the tree
    Sha256 source;
    /// A checksum of the rest and the source's hash, both 8 bytes as in PEP 552, and then the
    /// marshalled code. Empty if the source does not compile.
    std::string record;
};

/// Sorted by path.
using BytecodePart = std::vector<CompiledSource>;

/// Whether the target has a Python that can read records, as 3.7 and later can.
bool can_use_bytecode_parts(const LockedTarget& target);
/// Whether a path of a tree is a module that programs import. A package's own tests are none.
bool belongs_in_bytecode_part(std::string_view path, std::string_view site_packages);

/// Compiles on all cores, and keeps the order. Leaves out a source that is gone or has not its
/// hash. Throws Error if Python fails.
BytecodePart compile_sources(BatchPython& python, const fs::path& folder,
                             const std::vector<PythonSource>& sources);

/// The part's name in the store, for the package with this store_anchor.
std::string bytecode_part_name(const Sha256& anchor, const TreeRequest& request);
fs::path bytecode_part_file(const Cache& cache, const std::string& name);
/// Nothing for damaged bytes.
std::optional<BytecodePart> decode_bytecode_part(std::string_view bytes);
/// Nothing if it is absent or damaged.
std::optional<BytecodePart> load_bytecode_part(const Cache& cache, const std::string& name);
/// Replaces what the store has under that name.
void store_bytecode_part(const std::string& name, const LockedPackage& package,
                         const BytecodePart& part, const PackageSupply& supply);

} // namespace lockstep
