#pragma once

// Jupyter's folder of a user's kernels, each a folder with a `kernel.json`. One that lockstep wrote
// names its project and carries a checksum, so that no other is ever replaced or removed.

#include "base/io/files.hpp"
#include "base/variables.hpp"

namespace lockstep {

struct Kernelspec {
    std::string name; ///< in lowercase, as Jupyter compares them
    std::string display_name;
    std::vector<std::string> command;
    Variables variables;
    std::string project;
    std::string target; ///< empty if the kernel takes the best fit at each start
};

/// A kernel that is registered.
struct FoundKernel {
    std::string name;
    fs::path folder;
    std::string project; ///< empty unless lockstep wrote it
    std::string target;
    bool is_edited = false; ///< it was changed or copied after lockstep wrote it
};

/// Where jupyter_core puts this user's kernels. Throws Error if no variable tells.
fs::path kernels_folder(const Variables& variables);
/// Sorted by folder.
std::vector<FoundKernel> find_kernels(const fs::path& kernels);

/// The text of `kernel.json`. Throws Error if the kernel's command cannot be written there.
std::string render_kernelspec(const Kernelspec& spec);
void write_kernelspec(const fs::path& folder, std::string_view text);
/// Leaves the folder if it holds more, such as a logo.
void remove_kernelspec(const fs::path& folder);

} // namespace lockstep
