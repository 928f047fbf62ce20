#include "deploy/pack/index.hpp"

#include "base/document/json_mapping.hpp"
#include "install/store/contents.hpp"
#include "install/store/member_path.hpp"

#include <charconv>
#include <fmt/format.h>
#include <set>
#include <utility>

namespace lockstep::deploy {
namespace {

constexpr std::int64_t pack_version = 1;
constexpr std::uint64_t largest_pack_index = std::uint64_t{64} << 20;
constexpr std::uint64_t largest_pack = std::uint64_t{1} << 50;

std::string pack_header(std::string_view name, std::uint64_t size, bool executable) {
    return tar_header({.name = std::string(name),
                       .size = size,
                       .mode = executable ? 0755U : 0644U,
                       .modified = fixed_time});
}

std::string whole_pack_member(std::string_view name, std::string_view text) {
    return pack_header(name, text.size(), false) + std::string(text) + tar_padding(text.size());
}

void map_pack_member(JsonMapping& json, PackMember& member) {
    json.required("name", member.name);
    json.required("size", member.size);
    json.required("sha256", member.sha256);
    json.optional("executable", member.executable);
    json.optional("folder", member.folder);
}

} // namespace

std::string pack_file_name(const Sha256& sha256) {
    return "files/" + sha256.hex();
}

std::string render_pack_index(const std::vector<PackMember>& members) {
    const Json list = JsonMapping::write(members, map_pack_member);
    return Json(Json::Object{{"version", pack_version}, {"members", list}}).dump() + "\n";
}

PackLayout lay_out_pack(std::string_view index) {
    const Json json = Json::parse(index);
    if (const std::int64_t version = json.at("version").as_integer(); version != pack_version) {
        throw Error(ErrorCode::unsupported,
                    fmt::format("it has version {}, and this lockstep reads version {}", version,
                                pack_version),
                    {}, "use a newer lockstep, such as the one that wrote the pack");
    }
    PackLayout layout;
    std::set<std::string> names;
    std::string frame = pack_head(index);
    const auto add_frame = [&layout](std::string bytes) {
        const std::uint64_t offset = std::exchange(layout.size, layout.size + bytes.size());
        layout.frames.push_back({offset, std::move(bytes)});
    };
    for (const Json& entry : json.at("members").as_array()) {
        auto member = JsonMapping::read<PackMember>(entry, map_pack_member);
        if (member.name.empty() || member_path(member.name) != member.name ||
            member.size > largest_pack) {
            throw Error(ErrorCode::invalid_input,
                        fmt::format("`{}` has an invalid name or size", member.name));
        }
        if (!names.insert(member.name).second || layout.size > largest_pack) {
            throw Error(ErrorCode::invalid_input,
                        fmt::format("`{}` is repeated or out of reach", member.name));
        }
        add_frame(frame + pack_header(member.name, member.size, member.executable));
        member.offset = std::exchange(layout.size, layout.size + member.size);
        frame = tar_padding(member.size);
        layout.members.push_back(std::move(member));
    }
    add_frame(frame + std::string(2 * tar_block, '\0'));
    return layout;
}

std::uint64_t pack_index_size(std::string_view first_block) {
    if (!first_block.starts_with(std::string(pack_index_name) + '\0')) {
        throw Error(ErrorCode::invalid_input,
                    fmt::format("it does not start with `{}`", pack_index_name));
    }
    std::uint64_t size = 0;
    if (first_block.size() == tar_block) {
        const std::string_view octal = first_block.substr(124, 11);
        std::from_chars(octal.data(), octal.data() + octal.size(), size, 8);
    }
    if (size > largest_pack_index || first_block != pack_header(pack_index_name, size, false)) {
        throw Error(ErrorCode::hash_mismatch, "its first header is changed or cut short");
    }
    return size;
}

std::string pack_head(std::string_view index) {
    return whole_pack_member(pack_index_name, index) +
           whole_pack_member(std::string(pack_index_name) + ".sha256",
                             fmt::format("{}  {}\n", Sha256::of(index).hex(), pack_index_name));
}

} // namespace lockstep::deploy
