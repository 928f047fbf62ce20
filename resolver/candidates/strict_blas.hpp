#pragma once

#include "resolver/interface/resolution.hpp"

namespace lockstep::resolver {

/// Whether builds without MKL come first. Strict numerics costs MKL half its speed, and OpenBLAS
/// little. The choice is open unless the manifest or the previous lock has MKL. With a GPU or an
/// IPU it matters little, and must not outweigh a build for that.
bool does_better_without_mkl(const ResolveRequest& request);

bool is_for_mkl(const conda::Record& record);
bool holds_mkl(const LockedTarget& target);

} // namespace lockstep::resolver
