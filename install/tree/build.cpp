#include "base/error.hpp"
#include "install/plan/file_plan.hpp"
#include "install/store/maintenance.hpp"
#include "install/tree.hpp"
#include "install/tree/bytecode.hpp"
#include "install/tree/directory_index.hpp"
#include "install/tree/link_scripts.hpp"
#include "install/tree/linker.hpp"

#include <algorithm>
#include <fmt/format.h>
#include <iterator>

namespace lockstep {
namespace {

template <typename T, typename Less>
void merge_into(std::vector<T>& whole, std::vector<T> part, Less less) {
    const auto middle = whole.insert(whole.end(), std::make_move_iterator(part.begin()),
                                     std::make_move_iterator(part.end()));
    std::inplace_merge(whole.begin(), middle, whole.end(), less);
}

void require_at_prefix(const LinkScript& script, const TreeRequest& request,
                       const fs::path& destination) {
    if (std::error_code ignored; !fs::equivalent(request.prefix, destination, ignored)) {
        throw Error(ErrorCode::unsupported,
                    fmt::format("cannot run the link script of `{}`", script.package->name),
                    {"the environment is being built away from the path at which it will be used"},
                    "take the package out of `allow-link-scripts`");
    }
}

void carry_out(const FilePlan& plan, const std::vector<LinkScript>& scripts, Linker& linker,
               const TreeRequest& request, const PackageSupply& supply, TreeSummary& summary) {
    Inventory inventory = linker.place(plan, "installing");
    std::vector<std::string> folders = plan.folders;
    if (request.options.compile) {
        const FilePlan bytecode = plan_bytecode(
            plan, request.options, [&] { return linker.tree().path() / plan.layout.python; },
            supply);
        merge_into(inventory, linker.place(bytecode, "installing bytecode"),
                   [](const auto& a, const auto& b) { return a.path < b.path; });
        merge_into(folders, bytecode.folders, std::less<>());
        folders.erase(std::unique(folders.begin(), folders.end()), folders.end());
    }
    if (!scripts.empty()) {
        run_link_scripts(scripts, plan.layout, supply.variables, supply.reporter);
        folders = adopt_script_output(linker.tree(), inventory);
    }
    linker.seal(inventory, folders);
    for (const InventoryEntry& entry : inventory) {
        summary.files += entry.kind == FoundEntry::Kind::folder ? 0 : 1;
        summary.bytes += entry.size;
    }
    summary.link_mode = linker.mode();
}

void build_once(const TreeRequest& request, const fs::path& destination, LinkMode link_mode,
                const PackageSupply& supply, std::vector<StoredPackage> packages,
                TreeSummary& summary) {
    const FilePlan plan = plan_files(request, std::move(packages));
    for (const PlanWarning& warning : plan.warnings) {
        supply.reporter.warning(warning.message, warning.hint);
    }
    const std::vector<LinkScript> scripts = allowed_link_scripts(
        plan, request.target.spec.environment.allow_link_scripts, supply.reporter);
    if (!scripts.empty()) {
        require_at_prefix(scripts.front(), request, destination);
        // A script may write to any file, which must then be the tree's own.
        link_mode = link_mode == LinkMode::reflink ? link_mode : LinkMode::copy;
    }
    Linker linker(destination, link_mode, supply.reporter);
    carry_out(plan, scripts, linker, request, supply, summary);
}

void clear_tree(const fs::path& tree) {
    std::vector<fs::path> entries;
    for (const fs::directory_entry& entry : fs::directory_iterator(tree)) {
        const std::string name = entry.path().filename().string();
        if (!name.starts_with(".lockstep-") || name == inventory_name || name == outline_name) {
            entries.push_back(entry.path());
        }
    }
    for (const fs::path& entry : entries) {
        remove_tree(entry);
    }
}

} // namespace

TreeSummary build_tree(const TreeRequest& request, const fs::path& destination, LinkMode link_mode,
                       const PackageSupply& supply) {
    constexpr int max_attempts = 3;
    TreeSummary summary;
    for (int attempt = 1;; ++attempt) {
        SuppliedPackages supplied = supply_packages(request.target, supply);
        summary.downloaded_packages += supplied.downloaded_packages;
        summary.downloaded_bytes += supplied.downloaded_bytes;
        try {
            build_once(request, destination, link_mode, supply, std::move(supplied.packages),
                       summary);
            return summary;
        } catch (const Error& error) {
            // Nothing locks the store while it is read, so a prune or a repair can get in between.
            const bool lost_file =
                error.code() == ErrorCode::not_found || error.code() == ErrorCode::io;
            if (!lost_file || attempt == max_attempts ||
                uncached_packages(supply.cache, request.target).empty()) {
                throw;
            }
            supply.reporter.note("the cache changed during the install; starting again");
            clear_tree(destination);
        }
    }
}

} // namespace lockstep
