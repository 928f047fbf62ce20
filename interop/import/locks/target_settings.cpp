#include "interop/import/locks/target_settings.hpp"

#include "base/lists.hpp"
#include "base/text.hpp"
#include "base/url.hpp"
#include "interop/import/cuda_need.hpp"
#include "interop/import/locations.hpp"
#include "packages/pypi/name.hpp"

#include <algorithm>
#include <fmt/format.h>
#include <set>

namespace lockstep::interop::locks {
namespace {

using Kind = LockEntry::Kind;

/// A manifest tells a path from a name by how it starts.
std::string as_location(const std::string& place) {
    if (place == "./") {
        return ".";
    }
    return is_url(place) || place == "." || place == ".." || place.starts_with("./") ||
                   place.starts_with("../") || place.find_first_of("/~$") == 0
               ? place
               : "./" + place;
}

std::string index_of(const LockEntry& entry) {
    const bool is_name = entry.source == "pypi" || entry.source == "ibm-power" ||
                         (entry.source.starts_with("pytorch-") && !is_url(entry.source));
    return is_name ? entry.source : index_name(as_location(entry.source));
}

/// What follows `@` in a requirement for this package, or "" if an index supplies it.
std::string direct_url(const Chosen& package) {
    const LockEntry& entry = *package.entry;
    std::vector<std::string> fragment;
    std::string url = as_location(entry.location);
    if (entry.kind == Kind::git) {
        url = "git+" + (is_url(url) ? url : "file:" + url) +
              (entry.commit.empty() ? "" : "@" + entry.commit);
    } else if (entry.kind == Kind::indexed) {
        if (!entry.source.empty() || package.file == nullptr) {
            return "";
        }
        url = as_location(package.file->url);
    }
    if (const auto hash = package.file != nullptr ? package.file->sha256 : std::nullopt) {
        fragment.push_back("sha256=" + hash->hex());
    }
    if (!entry.subdirectory.empty()) {
        fragment.push_back("subdirectory=" + entry.subdirectory);
    }
    return replace_all(url + (fragment.empty() ? "" : "#" + join(fragment, "&")), " ", "%20");
}

/// The keys, from the most often counted down.
std::vector<std::string> by_count(const std::map<std::string, std::size_t>& counts) {
    auto keys = transformed(counts, [](const auto& entry) { return entry.first; });
    std::ranges::stable_sort(
        keys, [&](const auto& a, const auto& b) { return counts.at(a) > counts.at(b); });
    return keys;
}

class SettingsMaker {
public:
    SettingsMaker(const ForeignLock& lock, const Selection& selection, const TargetSpec& target,
                  Import& import)
        : lock_(lock), selection_(selection), target_(target), import_(import) {}

    ImportedSettings make() {
        settings_.python = selection_.python;
        settings_.constraints = lock_.constraints;
        settings_.overrides = lock_.overrides;
        settings_.prerelease = lock_.prerelease;
        for (const Chosen& package : selection_.packages) {
            admit(package);
        }
        choose_channels();
        choose_indexes();
        request_own();
        request_rest();
        hold_commits();
        check_cuda();
        return std::move(settings_);
    }

private:
    using Key = std::pair<bool, std::string>; ///< whether it is conda's, and the name

    void leave(unsigned line, std::string message, std::string hint) {
        import_.remarks.emplace_back(
            Diagnostic{std::move(message), std::move(hint), Place{lock_.file, line}});
    }

    void admit(const Chosen& package) {
        const LockEntry& entry = *package.entry;
        if (entry.kind == Kind::unusable) {
            leave(entry.line,
                  fmt::format("`{}` from `{}` is left out: {}", entry.name, entry.location,
                              entry.objection),
                  fmt::format("if it is a Python project in a folder or in git, `lockstep add "
                              "\"{} @ LOCATION\"` builds it",
                              entry.name));
            return;
        }
        if (entry.kind == Kind::conda && entry.source.empty()) {
            import_.remarks.push_back(ImportDiagnostic::surprise(
                {"`" + entry.location + "` lies in no channel, so it is looked for in the others",
                 "", Place{lock_.file, entry.line}}));
        } else if (package.lacks_file()) {
            leave(entry.line,
                  fmt::format("no file of {} {} fits the target `{}` with Python {}", entry.name,
                              entry.version, target_.name, selection_.python),
                  "change the target or its Python, or delete the package's pin afterwards");
        }
        if (entry.metadata) {
            settings_.builds[entry.name].metadata = entry.metadata;
        }
        packages_[{entry.is_conda(), entry.name}] = &package;
    }

    /// A channel on another host gets its usual name and an address, so that `--mirror` finds it.
    std::string channel_for(const std::string& address) {
        std::string name = channel_name(address);
        if (!is_url(name)) {
            return name;
        }
        const std::size_t end = std::min(name.rfind("/label/"), name.size());
        const std::size_t start = name.rfind('/', end - 1) + 1;
        std::string usual = name.substr(start);
        if (start <= UrlParts::of(name).path_start() ||
            !pypi::is_valid_name(name.substr(start, end - start))) {
            return name;
        }
        return settings_.sources.emplace(usual, name).first->second == name ? usual : name;
    }

    void choose_channels() {
        std::map<std::string, std::size_t> counts;
        for (const auto& [key, package] : packages_) {
            if (key.first && !package->entry->source.empty()) {
                ++counts[channel_for(package->entry->source)];
            }
        }
        if (counts.empty()) {
            return;
        }
        auto listed = transformed(selection_.solve->channels,
                                  [this](const auto& address) { return channel_for(address); });
        append_all(listed, by_count(counts));
        auto& channels = settings_.channels.emplace();
        for (const std::string& name : listed) {
            if (name == "defaults" && !counts.contains(name)) {
                import_.remarks.emplace_back(
                    Diagnostic{.message = "the channel `defaults` is left out; any package "
                                          "from it keeps its own address",
                               .place = Place{lock_.file},
                               .severity = Diagnostic::Severity::note});
            } else if (name != "nodefaults") {
                add_once(channels, name);
            }
        }
    }

    /// Sets `torch-backend` from torch's index, if one stands for it. Gives that index, or "".
    std::string choose_backend(const std::map<std::string, std::string>& index_by_name) {
        const auto torch = index_by_name.find("torch");
        std::string index = torch == index_by_name.end() ? "" : torch->second;
        const std::string variant = index.starts_with("pytorch-") ? index.substr(8) : "";
        const bool is_numbered = (variant.starts_with("cu") || variant.starts_with("rocm")) &&
                                 variant.find_first_not_of("curom0123456789.") == std::string::npos;
        if (index == "pypi" || index == "ibm-power" || variant == "cpu" || variant == "xpu" ||
            is_numbered) {
            settings_.torch_backend = variant.empty() ? index : variant;
            return index;
        }
        return "";
    }

    /// One index is searched, and every package from another is tied to that, so that no index
    /// can shadow a package of another.
    void choose_indexes() {
        std::map<std::string, std::string> index_by_name;
        std::map<std::string, std::size_t> counts;
        for (const auto& [key, package] : packages_) {
            const LockEntry& entry = *package->entry;
            if (entry.kind == Kind::indexed && entry.source.ends_with(".html")) {
                add_once(settings_.find_links, entry.source);
            } else if (entry.kind == Kind::indexed && !entry.source.empty()) {
                ++counts[index_by_name[entry.name] = index_of(entry)];
            }
        }
        if (counts.empty()) {
            return;
        }
        const std::string backend = choose_backend(index_by_name);
        const std::string usual = counts.contains("pypi") ? "pypi" : by_count(counts)[0];
        settings_.indexes = {usual};
        for (const auto& [name, index] : index_by_name) {
            const bool is_steered = !backend.empty() && (name == "torch" || name == "torchvision" ||
                                                         name == "torchaudio");
            if (index != (is_steered ? backend : usual)) {
                settings_.package_index[name] = index;
            }
        }
    }

    /// What a solve will add for this package. Only uv, Poetry and pixi say which extras a
    /// dependency comes from, so other locks' wheels are all asked for.
    std::vector<Key> needs_of(const Chosen& package) const {
        std::vector<Key> needs;
        for (const std::string& spec : texts_of(package.entry->conda.depends)) {
            if (spec.find('[') == std::string::npos && spec.find(';') == std::string::npos) {
                needs.emplace_back(true, name_in_spec(spec, true));
            }
        }
        for (const std::string& text : package.requirements) {
            if (lock_.format == Format::uv || lock_.format == Format::poetry ||
                (lock_.format == Format::pixi && text.find(';') == std::string::npos)) {
                needs.emplace_back(false, name_in_spec(text, false));
            }
        }
        return needs;
    }

    void cover(const Key& start) {
        for (std::vector<Key> pending{start}; !pending.empty();) {
            const Key key = std::move(pending.back());
            pending.pop_back();
            const auto found = packages_.find(key);
            if (found != packages_.end() && covered_.insert(key).second) {
                append_all(pending, needs_of(*found->second));
            }
        }
    }

    void request(const Chosen& package, const std::string& channel = {}) {
        const LockEntry& entry = *package.entry;
        if (entry.is_conda()) {
            settings_.conda.push_back({.name = entry.name, .channel = channel});
            import_.places.emplace(entry.name, Place{lock_.file, entry.line});
        } else {
            settings_.pypi.push_back(
                {.name = entry.name, .extras = package.extras, .url = direct_url(package)});
        }
        if (entry.editable) {
            settings_.builds[entry.name].editable = true;
        }
        cover({entry.is_conda(), entry.name});
    }

    /// The project's requests, and one for each package whose source a solve would not find.
    void request_own() {
        std::set<std::string> texts;
        for (const pypi::Requirement& own : selection_.requests) {
            const auto found = packages_.find({false, own.name});
            if (found != packages_.end() && direct_url(*found->second).empty() &&
                texts.insert(own.str()).second) {
                settings_.pypi.push_back(own);
                cover(found->first);
            }
        }
        for (const auto& [key, package] : packages_) {
            const std::string& source = package->entry->source;
            if (!key.first && !direct_url(*package).empty()) {
                request(*package);
            } else if (key.first && !source.empty() &&
                       channel_for(source) != settings_.channels.value().front()) {
                request(*package, channel_for(source));
            }
        }
        cover({true, "python"});
    }

    /// Asks for what nothing else needs, then for a way into each cycle that is left.
    void request_rest() {
        std::set<Key> needed;
        for (const auto& entry : packages_) {
            const auto needs = needs_of(*entry.second);
            needed.insert(needs.begin(), needs.end());
        }
        for (const bool cycles : {false, true}) {
            for (const auto& [key, package] : packages_) {
                if (!covered_.contains(key) && (cycles || !needed.contains(key))) {
                    request(*package);
                }
            }
        }
    }

    /// Another source package may name the same repository by a branch, which has moved since.
    void hold_commits() {
        const auto sources =
            std::ranges::count_if(settings_.pypi, [](const auto& one) { return !one.url.empty(); });
        for (const pypi::Requirement& one : settings_.pypi) {
            if (sources > 1 && one.url.starts_with("git+")) {
                std::erase_if(settings_.overrides,
                              [&](const auto& other) { return other.name == one.name; });
                settings_.overrides.push_back(one);
            }
        }
    }

    Level toolkit_level() const {
        for (const char* name : {"cuda-version", "pytorch-cuda", "cudatoolkit"}) {
            const auto* toolkit = find_in(packages_, {true, name});
            if (const auto level = toolkit != nullptr ? cuda_of_version((*toolkit)->entry->version)
                                                      : std::nullopt) {
                return *level;
            }
        }
        return usual_cuda;
    }

    void lack_cuda(Level level, unsigned line) {
        settings_.lacking_cuda = level;
        import_.places.emplace("__cuda", Place{lock_.file, line});
    }

    /// A package that needs CUDA may be only another's dependency, which no request shows.
    void check_cuda() {
        if (target_.facts.cuda || selection_.solve == nullptr) {
            return;
        }
        if (const auto& stated = selection_.solve->cuda) {
            lack_cuda(*stated, selection_.solve->line);
            return;
        }
        for (const auto& [key, package] : packages_) {
            const LockEntry& entry = *package->entry;
            const auto is_driver = [](const LockedMatchSpec& spec) {
                return spec.str().starts_with("__cuda");
            };
            const bool is_cuda_torch = entry.name.starts_with("pytorch") &&
                                       entry.conda.build.find("cuda") != std::string::npos;
            if (is_cuda_torch || std::ranges::any_of(entry.conda.depends, is_driver)) {
                lack_cuda(toolkit_level(), entry.line);
                return;
            }
        }
    }

    const ForeignLock& lock_;
    const Selection& selection_;
    const TargetSpec& target_;
    Import& import_;
    ImportedSettings settings_;
    std::map<Key, const Chosen*> packages_;
    std::set<Key> covered_;
};

} // namespace

ImportedSettings settings_for(const ForeignLock& lock, const Selection& selection,
                              const TargetSpec& target, Import& import) {
    return SettingsMaker(lock, selection, target, import).make();
}

std::string name_in_spec(std::string_view text, bool is_conda) {
    const std::string_view name = leading_word(trim(text), "-_.");
    return is_conda ? to_lower(name) : pypi::normalize_name(name);
}

} // namespace lockstep::interop::locks
