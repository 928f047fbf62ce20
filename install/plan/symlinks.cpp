#include "base/error.hpp"
#include "base/text.hpp"
#include "install/plan/parts.hpp"
#include "install/store/member_path.hpp"

#include <fmt/format.h>
#include <map>
#include <unordered_map>

namespace lockstep {
namespace {

/// As many as Linux follows.
constexpr int max_links = 40;

/// The symlinks of a plan, followed on paper.
class Links {
public:
    Links(const FilePlan& plan, const std::vector<PlannedFile>& claims) : plan_(plan) {
        for (const PlannedFile& file : claims) {
            if (file.kind == PlannedFile::Kind::symlink) {
                links_.insert_or_assign(file.path, file);
            }
        }
    }

    bool empty() const { return links_.empty(); }

    /// The real folder that `folder` names, on the way to `file`.
    std::string resolve(std::string_view folder, const PlannedFile& file) const {
        int followed = 0;
        return walk("", folder, nullptr, file, followed);
    }

private:
    std::string walk(std::string at, std::string_view steps, const PlannedFile* via,
                     const PlannedFile& file, int& followed) const {
        if (via != nullptr && (steps.starts_with('/') || ++followed > max_links)) {
            throw refusal(file, *via, followed > max_links ? "never ends" : leads_outside);
        }
        for (const std::string_view step : split(steps, '/')) {
            if (step == "..") {
                if (at.empty()) {
                    throw refusal(file, via != nullptr ? *via : file, leads_outside);
                }
                at.resize(folder_of(at).size());
            } else if (!step.empty() && step != ".") {
                std::string next = (at.empty() ? "" : at + '/') + std::string(step);
                const auto link = links_.find(next);
                at = link == links_.end()
                         ? std::move(next)
                         : walk(at, link->second.text, &link->second, file, followed);
            }
        }
        return at;
    }

    Error refusal(const PlannedFile& file, const PlannedFile& link, const char* problem) const {
        return Error(
            ErrorCode::invalid_source,
            fmt::format("cannot install `{}` of {}", file.path, owner_in_words(plan_, file)),
            {fmt::format("it lies behind the symlink `{}` of {}, to `{}`, which {}", link.path,
                         owner_in_words(plan_, link), link.text, problem)},
            "require another version of the package, and tell its publisher");
    }

    static constexpr const char* leads_outside = "leads outside the environment";

    const FilePlan& plan_;
    std::unordered_map<std::string, PlannedFile> links_;
};

/// Whether a symlink was among those that moved.
bool move_claims(const Links& links, std::vector<PlannedFile>& claims) {
    bool link_moved = false;
    std::map<std::string, std::string, std::less<>> resolved;
    auto last = resolved.end();
    for (PlannedFile& file : claims) {
        const bool is_folder = file.kind == PlannedFile::Kind::folder;
        const std::string_view folder = is_folder ? file.path : folder_of(file.path);
        if (last == resolved.end() || last->first != folder) {
            last = resolved.find(folder);
        }
        if (last == resolved.end()) {
            last = resolved.emplace(folder, links.resolve(folder, file)).first;
        }
        if (last->second != folder) {
            file.path = member_path("./" + last->second + file.path.substr(folder.size()));
            link_moved |= file.kind == PlannedFile::Kind::symlink;
        }
    }
    return link_moved;
}

} // namespace

void follow_symlinks(const FilePlan& plan, std::vector<PlannedFile>& claims) {
    // A symlink that moves may lead others elsewhere. Whatever is still behind one after these
    // rounds is refused when the claims are settled.
    for (int round = 0; round < max_links; ++round) {
        const Links links(plan, claims);
        if (links.empty() || !move_claims(links, claims)) {
            break;
        }
    }
    std::erase_if(claims, [](const PlannedFile& file) { return file.path.empty(); });
}

} // namespace lockstep
