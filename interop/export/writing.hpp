#pragma once

#include "interop/export/export.hpp"

#include <functional>

namespace lockstep::interop {

using Packages = std::vector<const ExportedPackage*>;

Packages packages_where(const ExportedTarget& target,
                        const std::function<bool(const LockedPackage&)>& wanted);
std::vector<std::string> exported_names(const Packages& packages);
bool is_from_python(const LockedPackage& package);
/// A git commit or a folder: pip has no file whose hash it could check.
bool is_source_tree(const LockedPackage& package);
/// Where the project lies within a source package. Empty for the other kinds.
std::string subdirectory_of(const LockedPackage& package);
/// The conda packages, ordered as by conda_install_order.
Packages in_install_order(const ExportedTarget& target);

/// Gathers what an export has to say about one target.
class ExportWarnings {
public:
    ExportWarnings(const ExportedTarget& target, std::string format,
                   std::vector<ExportDiagnostic>& into)
        : target_(target), format_(std::move(format)), warnings_(into) {}

    void add(const std::string& message, std::string hint);
    /// `what` is a plural such as "conda packages". Says nothing if there are no `packages`.
    void leave_out(const Packages& packages, std::string_view what, std::string_view other_format,
                   std::string_view advice = {});
    /// Warns of how source packages are built, which none of the formats can hold.
    void builds();
    /// Warns of the variables that lockstep sets in the environment and the format cannot.
    void activation(bool holds_variables);
    /// Warns of `${NAME}` in an address, for a format whose readers leave it as it is.
    void unexpanded_addresses();
    std::string export_command(std::string_view format) const;

private:
    const ExportedTarget& target_;
    std::string format_;
    std::vector<ExportDiagnostic>& warnings_;
};

/// `#` comments: where the file comes from, the command that installs it, and the warnings.
std::string opening_comment(const std::string& targets, std::string_view command,
                            const std::vector<ExportDiagnostic>& warnings);
/// "target `cpu` (linux-64, Python 3.12.4) with the group `dev`"
std::string target_in_words(const LockedTarget& section);

/// The options that tell pip where these packages are, then a line for each.
std::vector<std::string> pip_lines(const ExportedTarget& target, const Packages& packages,
                                   bool hashes, std::string_view before_hash);

} // namespace lockstep::interop
