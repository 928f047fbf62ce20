#include "lockfiles/lock/package.hpp"

#include "base/error.hpp"
#include "base/lists.hpp"

#include <utility>

namespace lockstep {

const Sha256& LockedFile::hash() const {
    if (!sha256) {
        throw Error(ErrorCode::invalid_input, "the lock has no `sha256` for `" + name + "`", {},
                    "run `lockstep lock --upgrade`");
    }
    return *sha256;
}

bool SourceBuild::operator==(const SourceBuild&) const = default;

std::string_view to_string(PackageKind kind) {
    return package_kind_names.at(static_cast<std::size_t>(kind));
}

LockedPackage::Details LockedPackage::blank(PackageKind kind) {
    static const std::array<Details, std::variant_size_v<Details>> blanks{
        LockedWheel{}, LockedConda{}, LockedSdist{}, LockedGit{}, LockedFolder{}};
    return blanks.at(static_cast<std::size_t>(kind));
}

const PackageName* LockedPackage::project() const {
    const LockedConda* build = conda();
    if (build == nullptr) {
        return &name;
    }
    return build->provides ? &*build->provides : nullptr;
}

std::vector<std::string> LockedPackage::projects() const {
    std::vector<std::string> all;
    if (const PackageName* first = project()) {
        all.push_back(first->str());
    }
    if (const LockedConda* build = conda()) {
        append_all(all, build->also_provides);
    }
    return all;
}

const LockedFile* LockedPackage::file() const {
    const auto file_of = [](const auto& own) -> const LockedFile* {
        if constexpr (requires { own.file; }) {
            return &own.file;
        } else {
            return nullptr;
        }
    };
    return std::visit(file_of, details);
}

LockedFile* LockedPackage::file() {
    return const_cast<LockedFile*>(std::as_const(*this).file());
}

const SourceBuild* LockedPackage::source_build() const {
    const auto build_of = [](const auto& own) -> const SourceBuild* {
        if constexpr (requires { own.build.packages; }) {
            return &own.build;
        } else {
            return nullptr;
        }
    };
    return std::visit(build_of, details);
}

SourceBuild* LockedPackage::source_build() {
    return const_cast<SourceBuild*>(std::as_const(*this).source_build());
}

const std::vector<LockedPackage>& LockedPackage::build_packages() const {
    static const std::vector<LockedPackage> none;
    const SourceBuild* build = source_build();
    return build != nullptr ? build->packages : none;
}

const LockedPackage* installer_of(const std::vector<LockedPackage>& packages,
                                  std::string_view project) {
    const auto installs = [&](const LockedPackage& each) { return each.installs(project); };
    const LockedPackage* own =
        first_where(packages, [&](auto& each) { return !each.is_conda() && installs(each); });
    return own != nullptr ? own : first_where(packages, installs);
}

std::vector<const LockedPackage*> with_build_packages(const std::vector<LockedPackage>& packages) {
    std::vector<const LockedPackage*> all;
    for (const LockedPackage& package : packages) {
        all.push_back(&package);
        append_all(all, with_build_packages(package.build_packages()));
    }
    return all;
}

} // namespace lockstep
