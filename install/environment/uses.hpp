#pragma once

// Who uses which generation. `run` and the start-up hook in hook/ each tell it in three ways:
//
// - A shared `flock` on the generation's note speaks for this host. It needs no right to write,
//   passes to children and ends with them.
// - The file `uses/GENERATION+HOST+UID+JOB` speaks to other hosts. Its time is when the use
//   was last seen, to within an hour. JOB is empty outside a batch job. It has a byte for
//   each copy that the job has lately made on that host.
// - The symlink `uses/job+UID+JOB` leads to the note of the generation that a job used first at the
//   prefix's own path. `uses/jobASIDE+UID+JOB` does so for one choice of groups, whether or not
//   that stands aside, since a sync may give the prefix other groups while the job runs.

#include "install/environment/batch_jobs.hpp"
#include "install/environment/prefix.hpp"

#include <chrono>

namespace lockstep {

/// Marks a generation as used by this process, whatever it becomes, and by its children. False if
/// the generation was removed first. What cannot be written is left out.
bool mark_use(const Prefix& prefix, const std::string& generation, const Variables& variables);

/// Keeps a file open, and so its lock, until this process and its children end, also across `exec`.
/// Gives the descriptor that does.
int keep_open_for_good(int descriptor);
/// Whether another process on this host, of those that this user may inspect, runs a program from
/// the folder, works or has a file open there, or was given it as its environment. This finds what
/// takes no lock: compiled programs, and children that closed their descriptors. The processes
/// with the ids `leaving` do not count.
bool has_local_programs(const fs::path& folder, const fs::path& note,
                        const std::vector<std::string_view>& leaving = {});
/// Counts one more copy in this job's mark for this host, and gives their number. After a longer
/// `pause` the count begins anew.
std::uint64_t count_copy(const Prefix& prefix, const std::string& generation,
                         const Variables& variables, std::chrono::seconds pause);

/// The generation that the batch job of these variables used first with the prefix's groups, if it
/// is still there. If the job has none yet and `first` is given, that becomes it.
std::optional<std::string> job_generation(const Prefix& prefix, const Variables& variables,
                                          const std::string& first = "");
/// The one that it used first at the prefix's own path, whatever groups that had then.
std::optional<std::string> job_generation_at_path(const Prefix& prefix, const Variables& variables);
/// Gives the batch job of these variables, if any, the current generation from now on.
void move_job_on(const Prefix& prefix, const Variables& variables);

/// A generation that nothing uses. No program on this host begins to use it while this lives.
struct Vacancy {
    std::optional<File> locked_note;
};

/// Judges the uses of a prefix's generations.
class Uses {
public:
    /// With `only_local`, uses on other hosts and in jobs count as ended.
    Uses(const Prefix& prefix, const Variables& variables, bool only_local = false);

    /// Nothing if the generation may be in use.
    std::optional<Vacancy> vacancy(const std::string& generation);
    /// Whether a program may be using any generation that has the groups of the current one of
    /// `aside`. A server stays in the one that it started with, while its kernels move on.
    bool serves_programs(const Prefix& aside);
    /// The other hosts, or else the jobs, that `vacancy` has found to use a generation.
    const std::set<std::string>& holders() const { return holders_; }

    /// Deletes the marks of a generation that has been removed.
    void forget(const std::string& generation);
    /// Deletes the marks of uses that have ended, if they have begun to pile up.
    void thin_out();

private:
    struct Mark;
    /// Those of one generation, or all. Tells the schedulers to expect every job that has a mark.
    std::vector<Mark> marks(const std::optional<std::string>& generation = std::nullopt);
    bool may_be_live(const Mark& mark);
    bool is_held_elsewhere(const std::string& generation, bool can_lock);

    const Prefix& prefix_;
    bool only_local_;
    Schedulers schedulers_;
    std::set<std::string> holders_;
};

} // namespace lockstep
