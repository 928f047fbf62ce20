#include "install/environment/uses.hpp"

#include "base/interrupt.hpp"
#include "base/io/atomic.hpp"
#include "base/io/listing.hpp"
#include "base/lists.hpp"
#include "base/os/limits.hpp"
#include "base/os/process_mark.hpp"
#include "base/program.hpp"
#include "base/text.hpp"
#include "install/environment/daily_look.hpp"
#include "install/environment/generation.hpp"
#include "install/store/member_path.hpp"
#include "install/tree/activation.hpp"

#include <algorithm>
#include <cerrno>
#include <ctime>
#include <fcntl.h>
#include <fmt/format.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

namespace lockstep {
namespace {

constexpr std::time_t mark_renewal_seconds = 3600;
constexpr std::time_t mark_lifetime_seconds = 30 * 24 * 3600;

std::string mark_field(std::string_view text) {
    return replace_all(replace_all(text, "+", "-"), "/", "-");
}

fs::path job_link_named(const Prefix& prefix, const std::string& name, const std::string& job) {
    return prefix.uses() / fmt::format("job{}+{}+{}", name, ::geteuid(), mark_field(job));
}

/// The link for the prefix's groups, and for the main one then that for its path.
std::vector<fs::path> job_links(const Prefix& prefix, const std::string& job) {
    std::vector links{
        job_link_named(prefix, prefix.aside(prefix.group_options()).aside_name(), job)};
    if (!prefix.aside_options()) {
        links.push_back(job_link_named(prefix, "", job));
    }
    return links;
}

std::optional<std::string> linked_generation(const Prefix& prefix, const fs::path& link) {
    struct stat status{};
    std::string generation = symlink_target(link).filename();
    const bool is_own = ::lstat(link.c_str(), &status) == 0 && status.st_uid == ::geteuid();
    return is_own && prefix.owns(generation) ? std::optional(std::move(generation)) : std::nullopt;
}

void hold_note(const fs::path& note) {
    const Descriptor opened(::open(note.c_str(), O_RDONLY | O_CLOEXEC));
    while (opened && ::flock(opened.get(), LOCK_SH) != 0 && errno == EINTR) {
        check_interrupt();
    }
    keep_open_for_good(opened.get());
}

bool process_uses(const fs::path& process, const std::string& folder, const std::string& note) {
    std::error_code closed;
    const auto leads_inside = [&](const fs::path& link) {
        const std::string target = fs::read_symlink(link, closed).string();
        return is_at_or_below(target, folder) || target == note;
    };
    if (leads_inside(process / "exe")) {
        return true;
    }
    if (closed) {
        return false;
    }
    const std::string command = kernel_text(process / "cmdline");
    std::string_view words = command;
    const std::string variables = '\0' + kernel_text(process / "environ");
    const std::string_view program = take_field(words, '\0');
    const std::string_view script = take_field(words, '\0');
    const auto is_given_as = [&](const std::string& name) {
        return variables.find('\0' + name + '=' + folder + '\0') != std::string::npos;
    };
    return is_at_or_below(program, folder) || is_at_or_below(script, folder) ||
           is_given_as("LOCKSTEP_ENVIRONMENT") || is_given_as(staged_variable) ||
           leads_inside(process / "cwd") ||
           std::ranges::any_of(names_in(process / "fd"), [&](const std::string& number) {
               return leads_inside(process / "fd" / number);
           });
}

fs::path own_mark(const Prefix& prefix, const std::string& generation, const Variables& variables) {
    return prefix.uses() / fmt::format("{}+{}+{}+{}", generation, mark_field(host_name()),
                                       ::geteuid(), mark_field(batch_job(variables)));
}

} // namespace

int keep_open_for_good(int descriptor) {
    // Scripts and programs give the lower descriptors meanings of their own.
    constexpr int first_spare_descriptor = 100;
    return ::fcntl(descriptor, F_DUPFD, first_spare_descriptor);
}

bool has_local_programs(const fs::path& folder, const fs::path& note,
                        const std::vector<std::string_view>& leaving) {
    const std::string own = symlink_target("/proc/self");
    return std::ranges::any_of(names_in("/proc"), [&](const std::string& name) {
        return parse_unsigned(name) && name != own && !contains(leaving, name) &&
               process_uses(fs::path("/proc") / name, folder.string(), note.string());
    });
}

std::uint64_t count_copy(const Prefix& prefix, const std::string& generation,
                         const Variables& variables, std::chrono::seconds pause) {
    const Descriptor mark(::open(own_mark(prefix, generation, variables).c_str(),
                                 O_WRONLY | O_APPEND | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC));
    if (struct stat status{}; mark && ::fstat(mark.get(), &status) == 0 &&
                              std::time(nullptr) - status.st_mtime > pause.count() &&
                              ::ftruncate(mark.get(), 0) != 0) {
        return 1;
    }
    return mark && ::write(mark.get(), "+", 1) == 1
               ? static_cast<std::uint64_t>(::lseek(mark.get(), 0, SEEK_CUR))
               : 1;
}

bool mark_use(const Prefix& prefix, const std::string& generation, const Variables& variables) {
    hold_note(prefix.note(generation));
    const fs::path mark = own_mark(prefix, generation, variables);
    const Descriptor made(::open(mark.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0644));
    if (struct stat status{}; !made && ::lstat(mark.c_str(), &status) == 0 &&
                              std::time(nullptr) - status.st_mtime > mark_renewal_seconds) {
        ::utimensat(AT_FDCWD, mark.c_str(), nullptr, AT_SYMLINK_NOFOLLOW);
    }
    return prefix.owns(generation);
}

std::optional<std::string> job_generation(const Prefix& prefix, const Variables& variables,
                                          const std::string& first) {
    const std::string job = batch_job(variables);
    if (job.empty()) {
        return std::nullopt;
    }
    const std::vector<fs::path> links = job_links(prefix, job);
    const fs::path& link = links.front();
    // Of ranks that start together, one makes the link and the others follow it.
    if (!first.empty() && ::symlink(("../made/" + first).c_str(), link.c_str()) == 0) {
        std::error_code taken;
        fs::create_symlink("../made/" + first, links.back(), taken);
        return first;
    }
    return linked_generation(prefix, link);
}

std::optional<std::string> job_generation_at_path(const Prefix& prefix,
                                                  const Variables& variables) {
    return linked_generation(prefix, job_link_named(prefix, "", batch_job(variables)));
}

void move_job_on(const Prefix& prefix, const Variables& variables) try {
    const std::string job = batch_job(variables);
    const auto current = job.empty() ? std::nullopt : prefix.current();
    if (!current) {
        return;
    }
    for (const fs::path& link : job_links(prefix, job)) {
        // In one step, or a program that is older than the sync would tie the job to its own again.
        if (const std::string note = "../made/" + *current; symlink_target(link) != note) {
            replace_symlink(link, note, prefix.uses() / unique_suffix());
        }
    }
} catch (const Error&) { // NOLINT(bugprone-empty-catch): who cannot write marks has tied no job
}

struct Uses::Mark {
    fs::path file;
    std::string generation;
    std::string host; ///< empty for a job's first use
    std::string job;
    uid_t owner = 0;
    std::time_t seen = 0;
    bool is_lease = false;
};

Uses::Uses(const Prefix& prefix, const Variables& variables, bool only_local)
    : prefix_(prefix), only_local_(only_local), schedulers_(variables) {}

std::vector<Uses::Mark> Uses::marks(const std::optional<std::string>& generation) {
    std::vector<Mark> marks;
    const auto add = [&](Mark mark) {
        schedulers_.expect(mark.job);
        if (struct stat status{}; mark.generation == generation.value_or(mark.generation) &&
                                  ::lstat(mark.file.c_str(), &status) == 0) {
            mark.owner = status.st_uid;
            mark.seen = status.st_mtime;
            marks.push_back(std::move(mark));
        }
    };
    for (const std::string& name : names_in(prefix_.uses())) {
        const fs::path file = prefix_.uses() / name;
        const std::vector<std::string_view> fields = split(name, '+');
        if (fields.size() == 3) {
            add({file, symlink_target(file).filename(), "", std::string(fields[2])});
        } else if (fields.size() == 4) {
            add({file, std::string(fields[0]), std::string(fields[1]), std::string(fields[3])});
        }
    }
    // Release 0.1.0 stored a file `PROCESS+GENERATION` for each program, which may still be
    // running.
    const fs::path leases = prefix_.state() / "leases";
    for (const std::string& name : names_in(leases)) {
        add({.file = leases / name,
             .generation = name.substr(name.rfind('+') + 1),
             .host = host_of(name),
             .is_lease = true});
    }
    return marks;
}

bool Uses::may_be_live(const Mark& mark) {
    Liveness user = mark.is_lease ? liveness_of(mark.file.filename().string()) : Liveness::unknown;
    if (!only_local_ && !mark.job.empty()) {
        user = schedulers_.state_of(mark.job, mark.owner);
    }
    return user == Liveness::unknown
               ? !only_local_ && std::time(nullptr) - mark.seen <= mark_lifetime_seconds
               : user == Liveness::alive;
}

/// Without locks, only this user's own programs on this host can be seen.
bool Uses::is_held_elsewhere(const std::string& generation, bool can_lock) {

    const std::string here = mark_field(host_name());
    std::set<std::string> hosts;
    std::set<std::string> jobs;
    bool held = false;
    for (const Mark& mark : marks(generation)) {
        const bool is_seen =
            mark.host == here && !mark.is_lease && (can_lock || mark.owner == ::geteuid());
        if (!is_seen && may_be_live(mark)) {
            held = true;
            if (mark.host.empty()) {
                jobs.insert(job_in_words(mark.job));
            } else if (mark.host != here || !mark.is_lease) {
                hosts.insert(mark.host);
            }
        }
    }
    holders_.merge(hosts.empty() ? jobs : hosts);
    return held;
}

std::optional<Vacancy> Uses::vacancy(const std::string& generation) {
    // The scheduler may be slow, so it is asked before programs are made to wait.
    if (is_held_elsewhere(generation, true)) {
        return std::nullopt;
    }
    Vacancy vacancy;
    const fs::path note = prefix_.note(generation);
    // For writing, or NFS refuses an exclusive lock.
    if (::access(note.c_str(), W_OK) == 0 &&
        ::flock(vacancy.locked_note.emplace(note, O_RDWR).descriptor(), LOCK_EX | LOCK_NB) != 0) {
        if (errno == EWOULDBLOCK) {
            return std::nullopt;
        }
        vacancy.locked_note.reset();
    }
    if (has_local_programs(prefix_.folder(generation), note) ||
        is_held_elsewhere(generation, vacancy.locked_note.has_value())) {
        return std::nullopt;
    }
    return vacancy;
}

bool Uses::serves_programs(const Prefix& aside) {
    const auto groups_in = [](const fs::path& tree) {
        const auto section = read_installed_target(tree);
        return section ? std::optional(section->spec.default_groups) : std::nullopt;
    };
    const auto groups = groups_in(aside.current_tree());
    return std::ranges::any_of(aside.generations(), [&](const std::string& generation) {
        return groups_in(aside.folder(generation)) == groups && !vacancy(generation);
    });
}

void Uses::forget(const std::string& generation) {
    // Another host may have added a mark since `vacancy` looked.
    for (const Mark& mark : marks(generation)) {
        ::unlink(mark.file.c_str());
    }
    for (const std::string& name : names_in(prefix_.uses())) {
        if (name.starts_with(look_records_of(generation))) {
            ::unlink((prefix_.uses() / name).c_str());
        }
    }
}

void Uses::thin_out() {
    constexpr std::size_t tolerated = 100;
    if (only_local_ || names_in(prefix_.uses()).size() <= tolerated) {
        return;
    }

    for (const Mark& mark : marks()) {
        if (!may_be_live(mark)) {
            ::unlink(mark.file.c_str());
        }
    }
}

} // namespace lockstep
