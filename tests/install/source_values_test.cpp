#include "base/error.hpp"
#include "base/os/limits.hpp"
#include "fetch/git/lfs.hpp"
#include "fetch/git/location.hpp"
#include "install/build/diagnosis.hpp"

#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>

namespace lockstep {

TEST_CASE("a git address is split at its ref", "[git]") {
    const auto [url, repository, ref] = GENERATE(table<std::string, std::string, std::string>({
        {"git+https://h.example/a.git", "https://h.example/a.git", ""},
        {"git+ssh://git@h.example/a.git", "ssh://git@h.example/a.git", ""},
        {"git+ssh://git@h.example/a@dev/x#subdirectory=p", "ssh://git@h.example/a", "dev/x"},
        {"git+file:///a@v1%2Bb", "file:///a", "v1+b"},
    }));
    CAPTURE(url);
    CHECK(fetch::GitLocation::parse(url).repository == Url(repository));
    CHECK(fetch::GitLocation::parse(url).ref == ref);
}

TEST_CASE("only a whole pointer of Git LFS counts as one", "[git]") {
    const std::string version = "version https://git-lfs.github.com/spec/v1\n";
    const std::string oid = "oid sha256:" + std::string(64, 'a') + '\n';
    const auto [text, is_pointer] = GENERATE_COPY(table<std::string, bool>({
        {version + oid + "size 12\n", true},
        {version + "other key\n" + oid + "size 12\r\n", true},
        {version + oid, false},
        {version + "oid sha256:abc\nsize 12\n", false},
        {"# " + version + oid + "size 12\n", false},
        {version + oid + "size 12\n" + std::string(1000, 'x'), false},
        {"", false},
    }));
    CAPTURE(text);
    const auto pointer = fetch::parse_lfs_pointer(text);
    CHECK((pointer ? pointer->size : 0) == (is_pointer ? 12 : 0));
}

TEST_CASE("git is given nothing that could be an option or a command", "[git]") {
    const std::string url =
        GENERATE("git+ssh://-oX=y/a", "git+ssh://%2DoX=y/a", "git+ssh://me@-oX/a", "git+ext::true",
                 "git+--x", "git+https://h.example/a%0Ab", "git+https://h.example/a@-x",
                 "git+https://h.example/a@b:c", "git+https://h.example/a@");
    CAPTURE(url);
    CHECK_THROWS_AS(fetch::GitLocation::parse(url), Error);
}

TEST_CASE("a submodule is found from its parent", "[git]") {
    const Url parent("https://h.example/team/a.git/");
    CHECK(fetch::submodule_repository(parent, "../b.git") == Url("https://h.example/team/b.git"));
    CHECK(fetch::submodule_repository(parent, "../../../../b") == Url("https://h.example/b"));
    CHECK(fetch::submodule_repository(parent, "git@g.example:x/b") ==
          Url("ssh://git@g.example/x/b"));
    for (const char* url : {"/srv/b", "file:///srv/b", "ext::true", "-u:x", ""}) {
        CHECK_THROWS_AS(fetch::submodule_repository(parent, url), Error);
    }
}

TEST_CASE("memory is the least of the machine's and of every enclosing group's", "[jobs]") {
    const auto [groups, file, expected] = GENERATE(table<std::string, std::string, std::uint64_t>({
        {"0::/job/step\n", "job/memory.max", 5000},
        {"0::/\n", "memory.max", 5000},
        {"4:cpu:/x\n3:memory:/job/step\n", "memory/job/memory.limit_in_bytes", 5000},
        {"0::/job\n", "other/memory.max", 8192},
    }));
    const TemporaryDirectory root;
    const auto write = [&root](const fs::path& path, const std::string& text) {
        make_directories((root.path() / path).parent_path());
        write_file_atomically(root.path() / path, text);
    };
    write("proc/meminfo", "MemTotal: 16 kB\nMemFree: 1 kB\nMemAvailable: 8 kB\n");
    write("proc/self/cgroup", groups);
    write("sys/fs/cgroup/job/step/memory.max", "max\n");
    write("sys/fs/cgroup/" + file, "5000\n");
    CHECK(usable_memory(root.path()) == expected);
}

TEST_CASE("a build's log gives its remedy away", "[diagnosis]") {
    const auto [log, words] = GENERATE(table<std::string, std::string>({
        {"ModuleNotFoundError: No module named 'yaml.x'", R"(pypi = ["pyyaml"])"},
        {"ModuleNotFoundError: No module named 'torch'", R"(locked = ["torch"])"},
        {"error: command 'gcc' failed: No such file or directory", "gxx_linux-64"},
        {"error: [Errno 2] No such file or directory: 'g++'", "gxx_linux-64"},
        {"sh: 1: cmake: not found", R"(conda = ["cmake"])"},
        {"a.c:1:10: fatal error: zip.h: No such file or directory", "header `zip.h`"},
        {"ld: cannot find -lzip\ncollect2: error", "library `libzip`"},
        {"g++: fatal error: Killed signal terminated program cc1plus", "memory-per-job"},
    }));
    const Diagnostic diagnosis =
        diagnose_build(log, 1, {}, {.name = PackageName::of_project("fast")})
            .cause.value_or(Diagnostic{});
    CAPTURE(log, diagnosis.message, diagnosis.hint);
    CHECK((diagnosis.message + diagnosis.hint).find(words) != std::string::npos);
}

TEST_CASE("jobs fit both cores and memory", "[jobs]") {
    CHECK(fitting_jobs(8, 32, 6) == 5);
    CHECK(fitting_jobs(2, 32, 6) == 2);
    CHECK(fitting_jobs(8, 4, 6) == 1);
    CHECK(fitting_jobs(8, 4, 0) == 8);
    CHECK(fitting_jobs(8, std::nullopt, 6) == 8);
}

} // namespace lockstep
