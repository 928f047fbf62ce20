// Targets for what source packages and their builds hand to lockstep.

#include "fetch/git/location.hpp"
#include "install/build/diagnosis.hpp"
#include "tests/fuzz/targets.hpp"

namespace lockstep::fuzz {
namespace {

void require_no_option(const std::string& repository) {
    const std::size_t scheme = repository.find("://");
    require(scheme <= 5 && !repository.starts_with('-') && repository[scheme + 3] != '-',
            "neither git nor ssh takes a repository for an option");
}

void git_address(std::string_view input) {
    const auto location = fetch::GitLocation::parse(input);
    require_no_option(location.repository.reveal());
    require(!location.ref.starts_with('-') && location.ref.find(':') == std::string::npos,
            "a ref is neither an option nor a refspec");
}

void git_submodule(std::string_view input) {
    const std::string repository =
        fetch::submodule_repository(Url("https://h.example/a/b"), input).reveal();
    require_no_option(repository);
    require(!repository.starts_with("file:"), "a remote repository names no local one");
}

void build_log(std::string_view input) {
    const BuildFailure failure =
        diagnose_build(input, 1, {}, {.name = PackageName::of_project("a")});
    require(!failure.cause || !failure.cause->hint.empty(), "every cause has its remedy");
}

} // namespace

std::vector<Target> source_package_targets() {
    return {
        {"git-address", git_address, {"git+ssh://git@h.example/a.git@v%31#subdirectory=b"}},
        {"git-submodule", git_submodule, {"../c.git", "git@h.example:a/c"}},
        {"build-log",
         build_log,
         {"No module named 'a.b'\n", "a.c:1: fatal error: b.h: No such file\ncannot find -lz"}}};
}

} // namespace lockstep::fuzz
