#include "lockfiles/lock/lock.hpp"

#include "base/document/toml_text.hpp"
#include "base/lists.hpp"
#include "base/text.hpp"
#include "base/text_encoding.hpp"
#include "lockfiles/lock/section.hpp"
#include "lockfiles/lock/sides.hpp"
#include "lockfiles/spec/settings.hpp"

#include <fmt/format.h>
#include <set>

namespace lockstep {
namespace {

constexpr std::uint64_t lock_version = 1;
constexpr const char* restore_hint =
    "restore it (`git checkout lockstep.lock`), or delete it and run `lockstep lock`";
constexpr const char* conflict_hint = "run `lockstep lock`, which keeps the changes of both sides";

/// For damage that a merge can do without leaving markers.
std::string after_merge(const std::string& hint) {
    return std::string(merged_lock_hint) + hint;
}

std::string section_path(std::string_view name) {
    return "target." + toml_key(name);
}

/// A lock's text with the checks that apply to it as a whole.
class LockText {
public:
    LockText(std::string_view bytes, const std::string& file)
        : text_(decode_text(bytes, file)), file_(file) {
        reject_conflict_markers(text_, file_, conflict_hint);
        reject_newer_first_line();
    }

    /// Every section, once the file is known to be whole.
    std::vector<TomlValue> sections() const;
    /// One section, without parsing the others. Nothing unless the lock is laid out as written.
    std::optional<TomlValue> quick_section(std::string_view name) const;

private:
    void reject_newer_first_line() const;
    void check_version(const TomlValue& version) const;
    TomlValue parse_all() const;
    std::set<std::string> listed_targets(const TomlValue& document) const;
    unsigned last_line() const;
    Error cut_short(const std::string& cause) const;

    std::string text_;
    const std::string& file_;
};

unsigned LockText::last_line() const {
    const std::string_view used =
        std::string_view(text_).substr(0, text_.find_last_not_of(" \t\n") + 1);
    return static_cast<unsigned>(std::count(used.begin(), used.end(), '\n')) + 1;
}

Error LockText::cut_short(const std::string& cause) const {
    return input_error({file_, last_line()}, "the lock is cut short", {cause}, restore_hint);
}

void LockText::check_version(const TomlValue& version) const {
    const std::uint64_t number = version.as_count();
    if (number > lock_version) {
        throw version
            .error(fmt::format("the lock has version {}, and this lockstep reads only "
                               "version {}",
                               number, lock_version),
                   {}, "a newer lockstep wrote it; upgrade lockstep")
            .with_code(ErrorCode::unsupported);
    }
    if (number != lock_version) {
        throw version.error("there is no lock version " + version.text, {}, restore_hint);
    }
}

/// A newer format is named as such even if the rest of it cannot be parsed.
void LockText::reject_newer_first_line() const {
    const auto words = split_words(std::string_view(text_).substr(0, text_.find('\n')));
    if (words.size() >= 3 && words[0] == "version" && words[1] == "=" && parse_unsigned(words[2])) {
        check_version({.text = std::string(words[2]), .file = file_});
    }
}

TomlValue LockText::parse_all() const {
    try {
        return TomlValue::parse(text_, file_);
    } catch (const TomlSyntaxError& failure) {
        const unsigned line = failure.place().value_or(Place{}).line;
        if (line >= last_line() && (failure.met_the_end || !text_.ends_with('\n'))) {
            throw cut_short("it ends in the middle of an entry");
        }
        throw input_error({file_, line}, "the lock was edited or damaged, and is not valid TOML",
                          failure.causes(), after_merge(restore_hint));
    }
}

std::set<std::string> LockText::listed_targets(const TomlValue& document) const {
    const TomlValue* version = document.find("version");
    const TomlValue* listed = document.find("targets");
    if (document.items.empty()) {
        throw cut_short("it is empty");
    }
    if (version != nullptr) {
        check_version(*version);
    }
    if (version != nullptr && document.items.size() == 1) {
        throw cut_short("it ends before its list of targets");
    }
    if (version == nullptr || listed == nullptr) {
        throw document.error("this is not a lockstep lock",
                             {"it does not start with `version` and `targets`"}, restore_hint);
    }
    for (const TomlValue& value : document.items) {
        if (&value != version && &value != listed && &value != document.find("target")) {
            throw value.error("the lock was edited", {"`" + value.key + "` is no key of a lock"},
                              restore_hint);
        }
    }
    std::set<std::string> names;
    for (const TomlValue* name : listed->as_list()) {
        name->parsed(check_target_name);
        names.insert(name->text);
    }
    return names;
}

const TomlValue* written_digest(const TomlValue& section) {
    const TomlValue* end = section.find(section_end);
    return end == nullptr ? nullptr : end->find("digest");
}

std::vector<TomlValue> LockText::sections() const {
    TomlValue document = parse_all();
    std::set<std::string> missing = listed_targets(document);
    std::vector<TomlValue> sections;
    for (TomlValue& value : document.items) {
        if (value.has_key("target") && value.is_table()) {
            sections = std::move(value.items);
        }
    }
    for (const TomlValue& section : sections) {
        if (missing.erase(section.key) == 0) {
            throw section.error("the lock was edited or badly merged",
                                {"target `" + section.key + "` is not in its list of targets"},
                                after_merge(restore_hint));
        }
        if (written_digest(section) == nullptr && &section == &sections.back()) {
            throw cut_short("target `" + section.key + "` lacks its end");
        }
    }
    if (missing.empty()) {
        return sections;
    }
    const std::string cause =
        "it lists target `" + *missing.begin() + "` but has no section for it";
    if (sections.empty() || sections.back().key < *missing.begin()) {
        throw cut_short(cause);
    }
    throw document.find("targets")->error("the lock was edited or badly merged", {cause},
                                          after_merge(restore_hint));
}

std::optional<TomlValue> LockText::quick_section(std::string_view name) const {
    const std::string_view text = text_;
    std::size_t place = text.find("\n[target.");
    const TomlValue head = TomlValue::parse(text.substr(0, place), file_);
    std::string_view wanted;
    for (const std::string& listed : listed_targets(head)) {
        const std::string path = section_path(listed);
        const std::string closing = fmt::format("\n[{}.{}]\ndigest = \"", path, section_end);
        const std::size_t last = text.find(closing, place);
        constexpr std::size_t digest_and_line_end = 66;
        const std::size_t end = last + closing.size() + digest_and_line_end;
        if (last == text.npos || end > text.size() ||
            !text.substr(place).starts_with("\n[" + path + "]\n")) {
            return std::nullopt;
        }
        wanted = listed == name ? text.substr(place, end - place) : wanted;
        place = end;
    }
    if (wanted.empty() || place != text.size()) {
        return std::nullopt;
    }
    return std::move(TomlValue::parse(wanted, file_).items.at(0).items.at(0));
}

Error edited(const TomlValue& section, const TomlValue& place, std::string cause) {
    return place.error("the section of target `" + section.key + "` was edited or badly merged",
                       {std::move(cause)},
                       after_merge(fmt::format("change {}, never the lock; {}", ManifestFile().name,
                                               restore_hint)));
}

LockedTarget read_checked(const TomlValue& section) {
    const TomlValue* digest = written_digest(section);
    if (digest == nullptr) {
        throw edited(section, section, "it has no digest");
    }
    const std::string expected = to_lower(digest->text);
    // Values are compared as written first, so a lock outlives any change in how they normalise.
    if (digest_of_values(section.key, section).hex() == expected) {
        try {
            return read_section(section);
        } catch (const Error& failure) {
            throw failure.with_hint("a newer lockstep may have written this; upgrade lockstep")
                .with_code(ErrorCode::unsupported);
        }
    }
    std::string cause =
        fmt::format("its values do not match the digest on line {}", digest->begin.line);
    try {
        LockedTarget target = read_section(section);
        if (section_digest(target).hex() == expected) {
            return target;
        }
    } catch (const Error& failure) {
        cause = failure.what();
    }
    throw edited(section, section, std::move(cause));
}

} // namespace

const LockedTarget* Lock::find(std::string_view name) const {
    return first_where(targets, [name](const auto& target) { return target.spec.name == name; });
}

std::string render_lock(const Lock& lock, const ManifestFile& manifest) {
    std::map<std::string, const LockedTarget*> targets;
    for (const LockedTarget& target : lock.targets) {
        targets.emplace(target.spec.name, &target);
    }
    std::string out = fmt::format("version = {}\n# Written by `lockstep lock`. Commit this file; "
                                  "to change it, edit {}.\ntargets = [\n",
                                  lock_version, manifest.name);
    for (const auto& entry : targets) {
        out += "    " + toml_quote(entry.first) + ",\n";
    }
    out += "]\n";
    for (const auto& [name, target] : targets) {
        TomlValue section = write_section(*target);
        TomlValue end;
        end.add("digest", TomlValue::of(digest_of_values(name, section).hex()));
        section.add(std::string(section_end), std::move(end));
        out += "\n[" + section_path(name) + "]\n";
        append_toml_table(out, section_path(name), section);
    }
    return out;
}

Lock parse_lock(std::string_view bytes, const std::string& file) {
    Lock lock;
    for (const TomlValue& section : LockText(bytes, file).sections()) {
        lock.targets.push_back(read_checked(section));
    }
    std::sort(lock.targets.begin(), lock.targets.end(),
              [](const auto& a, const auto& b) { return a.spec.name < b.spec.name; });
    return lock;
}

std::optional<LockedTarget> parse_lock_section(std::string_view bytes, const std::string& file,
                                               std::string_view target) {
    const LockText text(bytes, file);
    try {
        if (const auto section = text.quick_section(target)) {
            return read_checked(*section);
        }
    } catch (const Error&) { // NOLINT(bugprone-empty-catch)
        // The full reading below names the fault with its true line.
    }
    for (const TomlValue& section : text.sections()) {
        if (section.key == target) {
            return read_checked(section);
        }
    }
    return std::nullopt;
}

std::vector<const LockedPackage*> all_locked(const LockedTarget& target) {
    std::vector<const LockedPackage*> all = with_build_packages(target.packages);
    if (target.libm) {
        all.push_back(&*target.libm);
    }
    return all;
}

bool is_editable(const LockedTarget& target, const LockedPackage& package) {
    return (package.folder() != nullptr || package.git() != nullptr) &&
           target.spec.build_of(package.name).editable;
}

} // namespace lockstep
