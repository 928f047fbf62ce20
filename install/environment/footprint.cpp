#include "install/environment/footprint.hpp"

#include "base/error.hpp"
#include "install/plan/file_plan.hpp"
#include "install/plan/layout.hpp"

namespace lockstep {
namespace {

Footprint footprint_of_plan(const FilePlan& plan) {
    // The generation's folder, its inventory, directory index, lock and record.
    constexpr std::uint64_t own_entries = 5;
    // The start-up hook's .pth file, three folders, modules, bytecode and scripts.
    const std::uint64_t hook_entries =
        plan.layout.python.empty() ? 0 : 4 + 2 * hook_module_count + pip_script_count;
    Footprint footprint{.inodes = own_entries + hook_entries + plan.folders.size()};
    std::uint64_t linked = 0;
    for (const PlannedFile& file : plan.files) {
        footprint.inodes += file.kind == PlannedFile::Kind::folder ? 0 : 1;
        if (file.kind == PlannedFile::Kind::rewritten &&
            file.source->use != StoredFile::Use::binary_prefix) {
            read_planned_file(plan, file,
                              [&](std::string_view piece) { footprint.bytes += piece.size(); });
        } else {
            footprint.bytes += file.size();
        }
        linked += file.shareable ? 1 : 0;
    }
    footprint.own_inodes = footprint.inodes - linked;
    return footprint;
}

} // namespace

Footprint footprint_of(const TreeRequest& request, const PackageSupply& supply) {
    const std::size_t total = request.target.packages.size() + (request.target.libm ? 1 : 0);
    std::vector<StoredPackage> packages = packages_at_hand(request.target, supply);
    const std::size_t uncounted = total - packages.size();
    if (packages.empty() && total > 0) {
        return {.uncounted_packages = total};
    }
    try {
        Footprint footprint = footprint_of_plan(plan_files(request, std::move(packages)));
        footprint.uncounted_packages = uncounted;
        return footprint;
    } catch (const Error&) {
        if (uncounted == 0) {
            throw;
        }
        // The others cannot be placed without those that are missing, such as Python.
        return {.uncounted_packages = total};
    }
}

} // namespace lockstep
