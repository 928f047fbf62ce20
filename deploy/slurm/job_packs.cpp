#include "deploy/slurm/job_packs.hpp"

#include "base/error.hpp"
#include "base/io/listing.hpp"
#include "base/os/drafts.hpp"
#include "base/os/file_lock.hpp"
#include "base/program.hpp"
#include "base/text.hpp"
#include "deploy/pack/archives.hpp"
#include "deploy/pack/bytecode.hpp"
#include "deploy/pack/reader.hpp"

#include <algorithm>
#include <ctime>
#include <fmt/format.h>

namespace lockstep::slurm {
namespace {

/// A job that is cancelled in the queue, and never collected, does not release its pack.
constexpr std::uint64_t longest_hold_seconds = std::uint64_t{60} * 24 * 60 * 60;

std::optional<std::uint64_t> held_since(const std::string& name) {
    const std::vector<std::string_view> parts = split(name, '-');
    return parts.size() == 3 && parts[0] == "held" && name.ends_with(".pack")
               ? parse_unsigned(parts[1])
               : std::nullopt;
}

bool is_forgotten_hold(const std::string& name) {
    const auto now = static_cast<std::uint64_t>(std::time(nullptr));
    return held_since(name).value_or(now) < now - longest_hold_seconds;
}

/// Covers all that decides a pack's bytes.
std::string job_pack_key(const LockedTarget& target, bool with_program) {
    std::string facts = fmt::format("{} {}", section_digest(target).hex(), program_version());
    if (with_program) {
        facts += fmt::format(" {} {}", fs::file_size(program_path()),
                             fs::last_write_time(program_path()).time_since_epoch().count());
    }
    // A local folder can change while the lock does not.
    if (std::ranges::count(with_build_packages(target.packages), PackageKind::path,
                           &LockedPackage::kind) > 0) {
        facts += unique_suffix();
    }
    return Sha256::of(facts).hex().substr(0, 16);
}

/// A damaged pack would make every job fail on its nodes, after its wait in the queue.
bool is_sound_pack(const fs::path& pack, Reporter& reporter) try {
    deploy::Pack(pack).verified_lock(reporter);
    return true;
} catch (const Error&) {
    return false;
}

/// Bytecode for packages that the store lacks is made from a pack without any, at `plain`. That
/// is also the job's pack if there is no room for both.
void write_job_pack(const fs::path& pack, const fs::path& plain,
                    const deploy::SuppliedTarget& target, bool with_program) {
    bool has_plain = false;
    const auto bytecode = deploy::bytecode_for_pack(target, [&] {
        deploy::write_pack(plain, {target}, with_program);
        has_plain = true;
        return plain;
    });
    if (!bytecode.empty()) {
        try {
            deploy::write_pack(pack, {target}, with_program, false, bytecode);
            return;
        } catch (const Error& error) {
            if (error.code() != ErrorCode::no_space) {
                throw;
            }
            target.supply.reporter.note("the nodes will compile their modules themselves: the "
                                        "cache has no room for a pack with bytecode");
        }
    }
    if (has_plain) {
        move_path(plain, pack);
        deploy::remember_pack(target.supply.cache, pack, target.supply.reporter);
        return;
    }
    deploy::write_pack(pack, {target}, with_program);
}

} // namespace

fs::path held_pack_name(const Cache& cache) {
    return cache.job_packs() / fmt::format("held-{}-{}.pack", std::time(nullptr), unique_suffix());
}

HeldPack hold_pack(const fs::path& name, const fs::path& project_dir,
                   const deploy::SuppliedTarget& target, bool with_program) {
    const fs::path folder = name.parent_path();
    // A pack without packages, which only carries the program, must not replace the real one.
    const std::string owner =
        Sha256::of(fmt::format("{} {} {}", project_dir.string(), target.target.spec.name,
                               target.target.packages.empty()))
            .hex()
            .substr(0, 16);
    const fs::path pack =
        folder / fmt::format("{}-{}.pack", owner, job_pack_key(target.target, with_program));
    FileLock turn = FileLock::acquire(folder / (owner + ".lock"), target.supply.reporter);
    const bool reused = is_sound_pack(pack, target.supply.reporter);
    if (!reused) {
        // The new pack takes what it can from the last one, which is therefore removed afterwards.
        write_job_pack(pack, folder / (owner + "-plain.pack"), target, with_program);
    }
    for (const std::string& other : names_in(folder)) {
        if ((other.starts_with(owner + '-') && other != pack.filename()) ||
            is_forgotten_hold(other)) {
            remove_tree(folder / other);
        }
    }
    std::error_code no_links;
    fs::create_hard_link(pack, name, no_links);
    if (no_links) {
        fs::copy_file(pack, name);
    }
    turn.release_and_remove();
    return {fs::file_size(name), reused};
}

CacheUsage prune_job_packs(const Cache& cache, CacheChange change) {
    const bool dry_run = change == CacheChange::dry_run;
    const fs::path folder = cache.job_packs();
    CacheUsage pruned;
    if (!dry_run) {
        sweep_drafts(folder);
    }
    std::vector<std::string> names = names_in(folder);
    // Holds go first, since each that goes may free a pack.
    std::ranges::partition(names,
                           [](const std::string& name) { return held_since(name).has_value(); });
    for (const std::string& name : names) {
        const bool held = held_since(name).has_value();
        std::error_code gone;
        if (!name.ends_with(".pack") ||
            (held ? !is_forgotten_hold(name) : fs::hard_link_count(folder / name, gone) != 1)) {
            continue;
        }
        auto turn =
            held || dry_run
                ? std::nullopt
                : FileLock::try_acquire(folder / (name.substr(0, name.find('-')) + ".lock"));
        const std::uint64_t bytes = fs::file_size(folder / name, gone);
        if (!gone && (dry_run || ((held || turn) && fs::remove(folder / name, gone)))) {
            ++pruned.inodes;
            pruned.bytes += bytes;
        }
        if (turn) {
            turn->release_and_remove();
        }
    }
    return pruned;
}

void release_pack(const fs::path& name) {
    if (held_since(name.filename().string())) {
        std::error_code gone;
        fs::remove(name, gone);
    }
}

} // namespace lockstep::slurm
