#pragma once

// A job's pack also holds its packages' bytecode parts, so that no node compiles them.

#include "deploy/pack/pack.hpp"
#include "deploy/pack/reader.hpp"
#include "install/environment/bytecode_file.hpp"

namespace lockstep::deploy {

/// The lock does not vouch for bytecode, so `sync --from` takes a pack's only if this is set.
inline constexpr std::string_view pack_bytecode_variable = "LOCKSTEP_PACK_BYTECODE";

/// The parts for a target's pack, from the cache or made for it. Source packages have none, nor
/// has a target whose Python is the nodes' own or does not run here. A failure is only reported.
///
/// `archives` is called at most once, if the store lacks a package whose part must be made. That
/// package is then unpacked from the pack that it gives, into a temporary folder.
std::vector<PackExtra> bytecode_for_pack(const SuppliedTarget& target,
                                         const std::function<fs::path()>& archives);

/// Puts the target's parts in its cache, from a pack of the user's own, which need not exist.
void take_bytecode_of(const fs::path& pack, const SuppliedTarget& target);

/// Reads the parts of a pack that has been checked, and must outlive the result. Empty if it has
/// none.
GivenBytecode bytecode_in(const Pack& pack);

} // namespace lockstep::deploy
