#pragma once

#include "install/plan/file_plan.hpp"
#include "install/store/folder.hpp"
#include "install/tree/inventory.hpp"
#include "install/tree/tree.hpp"

namespace lockstep {

/// Carries out file plans in one folder. The result is the same in every link mode.
class Linker {
public:
    Linker(const fs::path& destination, LinkMode mode, Reporter& reporter);

    /// Makes the plan's folders and files on all cores.
    Inventory place(const FilePlan& plan, const std::string& step);
    /// Writes inventory and directory index, and gives the tree and these folders in it their fixed
    /// time.
    void seal(const Inventory& inventory, const std::vector<std::string>& folders) const;

    const OutputFolder& tree() const { return tree_; }
    /// The one in use, which is the best that works of those that were allowed.
    LinkMode mode() const { return mode_; }

private:
    void choose_mode(const FilePlan& plan);
    void make_folders(const std::vector<std::string>& folders) const;

    OutputFolder tree_;
    LinkMode mode_;
    bool chosen_ = false;
    Reporter& reporter_;
};

} // namespace lockstep
