#include "base/error.hpp"
#include "base/io/files.hpp"
#include "base/os/process.hpp"
#include "base/os/workers.hpp"

#include <catch2/catch_test_macros.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>

using namespace lockstep;

TEST_CASE("an atomic write keeps the mode and the symlink", "[files]") {
    const TemporaryDirectory folder;
    write_file_atomically(folder.path() / "real", "old");
    fs::permissions(folder.path() / "real", fs::perms::owner_all);
    fs::create_symlink("real", folder.path() / "link");

    write_file_atomically(folder.path() / "link", "new", Durability::durable);

    CHECK(read_file(folder.path() / "real") == "new");
    CHECK(fs::status(folder.path() / "real").permissions() == fs::perms::owner_all);
    CHECK(std::distance(fs::directory_iterator(folder.path()), {}) == 2);
    CHECK_FALSE(read_file_if_present(folder.path() / "absent"));
}

TEST_CASE("a program gets its input and gives its output and status", "[process]") {
    const std::string input(1 << 20, 'x');
    const ProcessResult result =
        run_process({.arguments = {"sh", "-c", "cat; echo $WORD >&2; exit 3"},
                     .variables = {{"WORD", "hello"}},
                     .input = input});
    CHECK(result.status == 3);
    CHECK(result.out == input);
    CHECK(result.err == "hello\n");
    CHECK_THROWS_AS(run_process({.arguments = {"no-such-program"}}), Error);
    CHECK_THROWS_AS(run_process({.arguments = {"/"}}), Error);
}

TEST_CASE("parallel work reports its first failure", "[workers][concurrent]") {
    const auto body = [](std::size_t index) {
        if (index >= 7) {
            throw Error(ErrorCode::io, std::to_string(index));
        }
    };
    CHECK_THROWS_WITH(parallel_for(1000, body, 4), "7");
}
