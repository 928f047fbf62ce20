#pragma once

// Who uses which generation. `run` and the start-up hook in hook/ each tell it in three ways:
//
// - A shared `flock` on the generation's note speaks for this host. It needs no right to write,
//   passes to children and ends with them.
// - The empty file `uses/GENERATION+HOST+UID+JOB` speaks to other hosts. Its time is when the use
//   was last seen, to within an hour. JOB is empty outside a batch job.
// - The symlink `uses/job+UID+JOB` leads to the note of the generation that a job used first.
//   For a Prefix that stands aside, its name follows `job`.

#include "install/environment/batch_jobs.hpp"
#include "install/environment/prefix.hpp"

namespace lockstep {

/// Marks a generation as used by this process, whatever it becomes, and by its children. False if
/// the generation was removed first. What cannot be written is left out.
bool mark_use(const Prefix& prefix, const std::string& generation, const Variables& variables);

/// The generation that the batch job of these variables used first, if it is still there. If the
/// job has none yet and `first` is given, that becomes it.
std::optional<std::string> job_generation(const Prefix& prefix, const Variables& variables,
                                          const std::string& first = "");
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
