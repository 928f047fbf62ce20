// The target for a mirror's catalog, which anybody who shares the folder can write.

#include "base/text.hpp"
#include "deploy/mirror/catalog.hpp"
#include "deploy/mirror/pages.hpp"
#include "tests/fuzz/targets.hpp"

namespace lockstep::fuzz {
namespace {

void mirror_catalog(std::string_view input) {
    using namespace deploy;
    const MirrorCatalog catalog = parse_catalog(input);
    require_stable(render_catalog(catalog),
                   [](const std::string& text) { return render_catalog(parse_catalog(text)); });
    for (const auto& [path, bytes] : render_pages(catalog, {})) {
        for (const std::string_view part : split(path, '/')) {
            require(!part.empty() && part != "..", "every page lies inside the mirror");
        }
    }
}

} // namespace

std::vector<Target> mirror_targets() {
    const std::string identity = R"("size": 7, "sha256": ")" + std::string(64, 'a') + "\"";
    return {
        {"mirror-catalog",
         mirror_catalog,
         {R"({"version": 1, "files": {"conda/c/noarch/a-1-0.conda": {"record": {"name": "a"}, )" +
          identity + R"(}, "indexes/i/b/b-1.tar.gz": {"project": "b", "yanked": "",
              "upload_time": "2026-01-21T16:22:05Z", "requires_python": ">=3", )" +
          identity + "}}}"}}};
}

} // namespace lockstep::fuzz
