#include "platforms/torch_companions.hpp"

#include "base/document/toml_value.hpp"
#include "base/lists.hpp"
#include "platforms/torch_variant.hpp"

#include <fmt/format.h>

namespace lockstep {
namespace embedded {
std::string_view torch_companions();
}

namespace {

struct CompanionTable {
    std::vector<TorchCompanion> companions;
    std::vector<std::string> parts;
};

std::vector<std::string> words_in(const TomlValue* list) {
    return transformed(list_in(list), &TomlValue::as_text);
}

TorchCompanion::Releases read_companion_releases(const TomlValue* row) {
    const auto text = [&](std::string_view key) {
        const TomlValue* value = row->find(key);
        return value != nullptr ? value->as_text() : std::string();
    };
    return {pypi::SpecifierSet::parse(text("version")), pypi::SpecifierSet::parse(text("torch")),
            text("on-pypi")};
}

const CompanionTable& companion_table() {
    static const CompanionTable table = [] {
        const TomlValue document =
            TomlValue::parse(embedded::torch_companions(), "torch_companions.toml");
        CompanionTable read{.parts = words_in(document.find("parts"))};
        for (const TomlValue& entry : members_in(document.find("companions"))) {
            read.companions.push_back(
                {entry.key, words_in(entry.find("devices")),
                 transformed(list_in(entry.find("releases")), read_companion_releases)});
        }
        return read;
    }();
    return table;
}

const TorchCompanion* companion_named(std::string_view project) {
    return first_where(torch_companions(), [&](const auto& each) { return each.name == project; });
}

} // namespace

std::string TorchCompanion::variant_on_pypi(const pypi::Version& version) const {
    const Releases* row = first_where(releases, [&](const Releases& each) {
        return !each.on_pypi.empty() && each.versions.contains(version);
    });
    return row != nullptr ? row->on_pypi : "";
}

const std::vector<TorchCompanion>& torch_companions() {
    return companion_table().companions;
}

const TorchCompanion* find_torch_companion(std::string_view project) {
    const TorchCompanion* companion = companion_named(project);
    return companion != nullptr && !companion->devices.empty() ? companion : nullptr;
}

const std::vector<std::string>& torch_parts() {
    return companion_table().parts;
}

std::optional<pypi::Requirement> unstated_torch(const std::string& project,
                                                const pypi::Version& version) {
    if (const BuildLabel label = BuildLabel::read(version.local());
        label.torch && project != "torch") {
        return pypi::Requirement::parse(label.or_later
                                            ? fmt::format("torch>={}", label.torch->str())
                                            : fmt::format("torch=={}.*", label.torch->str()));
    }
    // A nightly build goes with a nightly torch, which it names itself.
    const TorchCompanion* companion = version.is_prerelease() ? nullptr : companion_named(project);
    std::vector<pypi::Specifier> clauses;
    if (companion != nullptr) {
        for (const TorchCompanion::Releases& row : companion->releases) {
            if (row.versions.contains(version)) {
                append_all(clauses, row.torch.clauses());
            }
        }
    }
    if (clauses.empty()) {
        return std::nullopt;
    }
    return pypi::Requirement{.name = "torch", .specifiers = pypi::SpecifierSet(std::move(clauses))};
}

} // namespace lockstep
