#include "deploy/pack/index.hpp"
#include "install/plan/python_imports.hpp"
#include "tests/fuzz/targets.hpp"

namespace lockstep::fuzz {
namespace {

void pack_index(std::string_view input) {
    const deploy::PackLayout layout = deploy::lay_out_pack(input);
    std::uint64_t end = 0;
    for (std::size_t i = 0; i < layout.frames.size(); ++i) {
        require(layout.frames[i].offset == end, "a frame follows the last member");
        end += layout.frames[i].bytes.size();
        if (i < layout.members.size()) {
            require(layout.members[i].offset == end && end % tar_block == 0,
                    "a member starts a block after its frame");
            end += layout.members[i].size;
        }
    }
    require(end == layout.size, "frames and members cover the pack");
}

void pack_header(std::string_view input) {
    deploy::pack_index_size(input);
}

void python_imports(std::string_view input) {
    imports_mentioning("test", input, "a.b");
}

} // namespace

std::vector<Target> pack_targets() {
    return {
        {"pack-index",
         pack_index,
         {deploy::render_pack_index({{.name = "a/b", .size = 3, .executable = true},
                                     {.name = std::string(120, 'c'), .folder = "./d"}})}},
        {"pack-header", pack_header, {deploy::pack_head("{}").substr(0, tar_block)}},
        {"python-imports",
         python_imports,
         {"from ..c import (d, # e\n tests)\nimport f, \\\n g.test\nimport_module('.tests')"}},
    };
}

} // namespace lockstep::fuzz
