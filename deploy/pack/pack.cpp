#include "deploy/pack/pack.hpp"

#include "base/error.hpp"
#include "base/interrupt.hpp"
#include "base/os/drafts.hpp"
#include "base/os/file_system.hpp"
#include "base/os/workers.hpp"
#include "base/text.hpp"
#include "base/url.hpp"
#include "deploy/pack/archives.hpp"
#include "deploy/pack/program.hpp"
#include "deploy/supply/needed.hpp"
#include "install/build/shipping.hpp"
#include "install/build/source_tree.hpp"
#include "install/store/supply.hpp"
#include "lockfiles/lock/secrets.hpp"
#include "platforms/probe/host.hpp"

#include <algorithm>
#include <fcntl.h>
#include <fmt/format.h>
#include <numeric>
#include <unistd.h>

namespace lockstep::deploy {
namespace {

/// Puts a member's bytes in their place, and never beyond it.
class MemberSlot final : public DownloadObserver {
public:
    MemberSlot(const File& draft, const PackMember& member, Reporter& reporter)
        : draft_(draft), member_(member), progress_(reporter) {}

    void received(std::string_view bytes) override {
        check_interrupt();
        bytes = bytes.substr(0, member_.size - progress_.position());
        draft_.write_at(member_.offset + progress_.position(), bytes);
        progress_.add(bytes.size());
    }

    void restarted() override { progress_.restart(); }

private:
    const File& draft_;
    const PackMember& member_;
    TransferProgress progress_;
};

/// Follows a symlink, and refuses what a rename must not replace.
fs::path pack_destination(const fs::path& out) {
    std::error_code absent;
    const fs::file_status status = fs::status(out, absent);
    if ((fs::exists(status) && !fs::is_regular_file(status)) || !out.has_filename()) {
        throw Error(ErrorCode::usage, fmt::format("cannot write a pack to `{}`", out.string()),
                    {"it is not a regular file"}, "name a file, such as `env.pack`");
    }
    return fs::exists(status) ? fs::canonical(out) : fs::absolute(out);
}

void check_program_fits(const std::vector<SuppliedTarget>& targets, Reporter& reporter) {
    const Platform own = HostProbe({}).basic_facts().platform;
    std::vector<std::string> foreign;
    for (const SuppliedTarget& each : targets) {
        if (each.target.spec.facts.platform != own) {
            foreign.push_back(fmt::format("`{}`", each.target.spec.name));
        }
    }
    const std::string problem =
        fmt::format("this lockstep is built for {}, and cannot run on the machines of {}",
                    to_string(own), list_in_words(foreign));
    const std::string hint = "pack on one of those machines, or install lockstep there and leave "
                             "out `--with-lockstep`";
    if (foreign.size() == targets.size()) {
        throw Error(ErrorCode::unsupported, problem, {}, hint);
    }
    if (!foreign.empty()) {
        reporter.warning(problem, hint);
    }
}

class PackWriter {
public:
    PackWriter(const fs::path& out, const std::vector<SuppliedTarget>& targets, bool with_program,
               const std::vector<PackExtra>& extras)
        : out_(pack_destination(out)), supply_(targets.front().supply),
          needs_(needed_packages(targets)), archives_(supply_.cache, supply_.reporter, out_) {
        add_lock(targets);
        if (with_program) {
            check_program_fits(targets, supply_.reporter);
            add_program();
        }
        for (const NeededPackage& folder : needs_.folders) {
            add_folder(folder, targets);
        }
        for (const NeededPackage& need : needs_.files) {
            add({pack_file_name(need.file().hash()), need.file().hash(), need.file().size},
                [this, &need](DownloadObserver& slot) { archives_.obtain(need, slot); });
        }
        for (const PackExtra& extra : extras) {
            add_extra(extra);
        }
        layout_ = lay_out_pack(render_pack_index(members_));
    }

    PackSummary write(bool dry_run) {
        const std::vector<NeededPackage> absent = archives_.lacking(needs_.files);
        PackSummary summary{.bytes = layout_.size,
                            .packages = needs_.files.size() + needs_.folders.size(),
                            .downloaded_packages = absent.size(),
                            .downloaded_bytes = total_size(absent)};
        if (dry_run) {
            return summary;
        }
        require_reachable(sorted_by_name(absent), "the cache",
                          "where there is a network, run `lockstep fetch --archives all`: the "
                          "cache otherwise keeps installed packages only unpacked");
        make_directories(out_.parent_path());
        require_space(out_.parent_path(), {layout_.size, 1}, "the pack",
                      "name a place with more room with `--out`");
        AtomicFile draft(new_draft_in(out_.parent_path()), out_);
        for (const auto& [offset, bytes] : layout_.frames) {
            draft.file().write_at(offset, bytes);
        }
        fill(draft.file());
        summary.downloaded_packages = archives_.downloaded_files();
        summary.downloaded_bytes = archives_.downloaded_bytes();
        summary.sha256 = hash_whole(draft.file());
        check_interrupt();
        draft.commit(out_, Durability::durable);
        remember_pack(supply_.cache, out_, supply_.reporter);
        return summary;
    }

private:
    using MemberProducer = std::function<void(DownloadObserver&)>;

    void add(PackMember member, MemberProducer producer) {
        members_.push_back(std::move(member));
        producers_.push_back(std::move(producer));
    }

    void add_lock(const std::vector<SuppliedTarget>& targets) {
        Lock lock;
        for (const SuppliedTarget& each : targets) {
            reject_secrets_in_lock(each.target, "a pack");
            lock.targets.push_back(each.target);
        }
        std::ranges::sort(lock.targets, {}, [](const auto& target) { return target.spec.name; });
        const std::string text = render_lock(lock);
        add({std::string(pack_lock_name), Sha256::of(text), text.size()},
            [text](DownloadObserver& slot) { slot.received(text); });
    }

    void add_program() {
        const auto program = std::make_shared<const PortableProgram>();
        for (const ProgramFile& file : program->files()) {
            const std::string bytes = program->contents(file);
            add({file.name, Sha256::of(bytes), bytes.size(), file.executable},
                [program, &file](DownloadObserver& slot) {
                    slot.received(program->contents(file));
                });
        }
    }

    void add_extra(const PackExtra& extra) {
        const auto file = std::make_shared<File>(File::open_to_read(extra.file));
        const FileIdentity contents = identify(*file, 0, file->size());
        add({extra.name, contents.sha256, contents.size}, [file](DownloadObserver& slot) {
            read_in_pieces(*file, [&slot](std::string_view piece) { slot.received(piece); });
        });
    }

    /// A folder's archive is made once, and before the pack's draft may appear in that folder.
    void add_folder(const NeededPackage& need, const std::vector<SuppliedTarget>& targets) {
        const std::string url = folder_key(*need.package);
        const fs::path folder = need.owner->supply.sources.locate(url).file_path();
        std::vector<LocalPackage> packages;
        for (const SuppliedTarget& each : targets) {
            std::ranges::copy_if(
                local_packages(each.target), std::back_inserter(packages),
                [&url](const LocalPackage& local) { return folder_key(*local.package) == url; });
        }
        const FolderView view = shipped_view(folder, packages, supply_.reporter);
        check_travelling_project(folder, packages.front(), view);
        const fs::path drafts = supply_.cache.drafts();
        make_directories(drafts);
        const auto spool =
            std::make_shared<File>(drafts / unique_suffix(), O_RDWR | O_CREAT | O_EXCL);
        ::unlink(spool->path().c_str());
        const FileIdentity archive =
            identify([&](const ByteSink& sink) { archive_local_folder(folder, view, sink); },
                     [&spool](std::string_view piece) { spool->write(piece); });
        add({.name = fmt::format("folders/{}.tar", &need - needs_.folders.data()),
             .sha256 = archive.sha256,
             .size = archive.size,
             .folder = url},
            [spool](DownloadObserver& slot) {
                read_in_pieces(*spool, [&slot](std::string_view piece) { slot.received(piece); });
            });
    }

    /// The first failure ends the other downloads, and is the one that is thrown.
    void fill(const File& draft) const {
        std::vector<std::size_t> order(members_.size());
        std::iota(order.begin(), order.end(), 0);
        std::ranges::stable_sort(order, std::greater<>(),
                                 [this](std::size_t i) { return members_[i].size; });
        const Progress progress(supply_.reporter, "packing", layout_.size, Reporter::Unit::bytes);
        std::atomic<bool> failed = false;
        parallel_for(
            order.size(),
            [&](std::size_t i) {
                const CancellationScope scope(failed);
                MemberSlot slot(draft, layout_.members[order[i]], supply_.reporter);
                try {
                    producers_[order[i]](slot);
                } catch (...) {
                    if (!failed.exchange(true)) {
                        throw;
                    }
                }
            },
            downloads_at_once);
    }

    /// Reads the pack back, and so also finds a member that was not what its producer promised.
    Sha256 hash_whole(const File& file) const {
        const Progress progress(supply_.reporter, "checking the pack", layout_.size,
                                Reporter::Unit::bytes);
        Sha256 whole;
        parallel_for(layout_.members.size() + 1, [&](std::size_t i) {
            if (i == 0) {
                whole = identify(file, 0, layout_.size, [this](std::string_view piece) {
                            supply_.reporter.advance(piece.size());
                        }).sha256;
            } else if (const PackMember& member = layout_.members[i - 1];
                       identify(file, member.offset, member.size).sha256 != member.sha256) {
                throw Error(ErrorCode::hash_mismatch,
                            fmt::format("`{}` changed while it was being packed", member.name), {},
                            "run the command again");
            }
        });
        return whole;
    }

    fs::path out_;
    const PackageSupply& supply_;
    NeededPackages needs_;
    LocalArchives archives_;
    std::vector<PackMember> members_;
    std::vector<MemberProducer> producers_; ///< one for each member
    PackLayout layout_;
};

} // namespace

PackSummary write_pack(const fs::path& out, const std::vector<SuppliedTarget>& targets,
                       bool with_program, bool dry_run, const std::vector<PackExtra>& extras) {
    return PackWriter(out, targets, with_program, extras).write(dry_run);
}

} // namespace lockstep::deploy
