#pragma once

#include "install/environment/uses.hpp"

namespace lockstep {

/// Which old generations stay, besides those that a program on this host is using.
enum class Keep {
    rollback, ///< the previous one, other groups', and those that other hosts and jobs may use
    used,     ///< only the latter
    nothing,
};

/// Removes a prefix's old generations, and never a file of the user's. Needs the prefix's lock.
class Remover {
public:
    Remover(const Prefix& prefix, const Variables& variables, Reporter& reporter,
            Keep keep = Keep::rollback);

    /// False if the generation may be in use, or cannot be removed, which draws a warning.
    bool try_remove(const std::string& generation);
    /// Removes those of these generations that nothing uses, and gives their count.
    std::size_t remove_unused(const std::vector<std::string>& generations);
    /// Finishes what a killed or failed run began to make or remove.
    void clear_leftovers();

    Uses& uses() { return uses_; }

private:
    void dispose(const fs::path& tree, std::time_t installed);
    bool attempt(const std::function<void()>& step);

    const Prefix& prefix_;
    Reporter& reporter_;
    Uses uses_;
};

/// All but the current generation and, with `Keep::rollback`, the previous one and other groups'.
std::vector<std::string> old_generations(const Prefix& prefix, Keep keep);

struct Collection {
    std::size_t removed = 0;
    /// The other hosts and the jobs for which an old generation was spared, sorted.
    std::vector<std::string> holders;
};

/// Removes old generations and what killed runs left. Takes the lock only if there is work, and
/// with `Keep::rollback` leaves the work to whoever holds it.
Collection collect_generations(const Prefix& prefix, Keep keep, const Variables& variables,
                               Reporter& reporter);

} // namespace lockstep
