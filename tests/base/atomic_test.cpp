#include "base/io/listing.hpp"
#include "base/os/drafts.hpp"
#include "base/os/process_mark.hpp"

#include <catch2/catch_test_macros.hpp>

namespace lockstep {

TEST_CASE("a file appears only once it is committed", "[atomic]") {
    const TemporaryDirectory folder;
    AtomicFile(folder.path() / "dropped").write("lost");
    CHECK(names_in(folder.path()).empty());

    AtomicFile file(folder.path() / "draft");
    file.write("first try");
    file.restart();
    file.write("second");
    file.commit(folder.path() / "new/file", Durability::durable);
    CHECK(names_in(folder.path()) == std::vector<std::string>{"new"});
    CHECK(read_file(folder.path() / "new/file") == "second");
}

TEST_CASE("a folder replaces no other, and then leaves nothing", "[atomic]") {
    const TemporaryDirectory folder;
    const auto make = [&folder](const std::string& name) {
        const AtomicFolder made(folder.path() / "draft");
        make_directories(made.draft() / name);
        made.commit(folder.path() / "entry");
    };
    make("first");
    CHECK_THROWS_AS(make("second"), Error);
    CHECK(names_in(folder.path()) == std::vector<std::string>{"entry"});
    CHECK(names_in(folder.path() / "entry") == std::vector<std::string>{"first"});
}

TEST_CASE("only the drafts of this host's ended processes are swept", "[atomic]") {
    const TemporaryDirectory folder;
    const std::string start(draft_name_start);
    // With another start time, this process's mark is that of an earlier one with its id.
    const fs::path ended = folder.path() / (start + own_process_mark() + "0+x");
    const fs::path elsewhere = folder.path() / (start + "other-" + own_process_mark() + "0+x");
    const fs::path running = new_draft_in(folder.path());
    for (const fs::path& draft : {ended, elsewhere, running}) {
        make_directories(draft / "inner");
    }
    sweep_drafts(folder.path());
    CHECK_FALSE(path_exists(ended));
    CHECK(path_exists(elsewhere));
    CHECK(path_exists(running));
}

} // namespace lockstep
