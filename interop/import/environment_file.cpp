#include "interop/import/environment_file.hpp"

#include "base/document/toml_text.hpp"
#include "base/document/yaml.hpp"
#include "base/text.hpp"

#include <algorithm>

namespace lockstep::interop {
namespace {

using EntryKind = EnvironmentEntry::Kind;

class EnvironmentParser {
public:
    EnvironmentParser(std::string_view text, const std::string& file)
        : text_(replace_all(text, "\u00a0", " ")), lines_(split(text_, '\n')), file_(file) {}

    std::vector<EnvironmentEntry> parse() {
        const TomlValue document = parse_yaml(text_, file_);
        bool is_environment = false;
        for (const TomlValue& section : document.items) {
            const std::string key = to_lower(section.key);
            is_environment |= key == "dependencies" || key == "channels" || key == "variables";
            read_section(key, section);
        }
        if (!is_environment) {
            throw SpecPlace{file_, 1}.error(
                "this YAML file is not a conda environment", {"it has no `dependencies`"},
                "list the packages below a line `dependencies:`, each as `  - numpy`");
        }
        return std::move(entries_);
    }

private:
    /// An entry at a node, with the selector of its line besides those of `outer`.
    EnvironmentEntry entry_at(const TomlValue& node, const EnvironmentEntry& outer) const {
        EnvironmentEntry entry{outer.kind, node.text, {file_, node.begin.line}, outer.selectors};
        const std::size_t row = entry.place.line - 1;
        const std::string_view line = row < lines_.size() ? lines_[row] : "";
        const std::size_t start = std::min(line.find(" #"), line.find("\t#"));
        for (const auto comment : split(start == line.npos ? "" : line.substr(start), '#')) {
            const std::string_view words = trim(comment);
            const std::size_t open = words.starts_with('[') ? 0 : words.rfind('[');
            const std::size_t close = words.find(']', open);
            if (close == words.npos) {
                continue;
            }
            if (auto selector = Selector::parse(words.substr(open + 1, close - open - 1))) {
                entry.selectors.push_back(std::move(*selector));
            } else if (open == 0) {
                entry.odd_selector = words.substr(0, close + 1);
            }
        }
        return entry;
    }

    void read_section(const std::string& key, const TomlValue& section) {
        if (key == "dependencies" || key == "channels" || key == "platforms") {
            const EntryKind kind = key == "channels"    ? EntryKind::channel
                                   : key == "platforms" ? EntryKind::platform
                                                        : EntryKind::conda;
            read_list(section, entry_at(section, {.kind = kind}));
        } else if (key == "variables") {
            const EnvironmentEntry outer = entry_at(section, {.kind = EntryKind::variable});
            for (const TomlValue& variable : section.as_table()) {
                EnvironmentEntry& entry = entries_.emplace_back(entry_at(variable, outer));
                entry.text = variable.key;
                entry.value = variable == TomlValue{} ? "" : variable.as_text();
            }
        } else if (key != "name" && key != "prefix") {
            entries_.push_back({.kind = EntryKind::unknown_key,
                                .text = key,
                                .place = {file_, section.begin.line},
                                .value = toml_inline(section)});
        }
    }

    void read_list(const TomlValue& node, const EnvironmentEntry& outer) {
        if (!node.is_array() && !node.is_table()) {
            entries_.push_back(entry_at(node, outer));
        }
        for (const TomlValue& item : node.items) {
            read_list(item, node.is_table() ? subsection(item, outer) : outer);
        }
    }

    /// What `pip:` or `sel(linux):` says of the entries below it.
    EnvironmentEntry subsection(const TomlValue& member, const EnvironmentEntry& outer) const {
        EnvironmentEntry inner = entry_at(member, outer);
        const std::string key = to_lower(member.key);
        if (key == "pip" && outer.kind == EntryKind::conda) {
            inner.kind = EntryKind::pip;
        } else if (!key.starts_with("sel(")) {
            throw member.error("`" + member.key + ":` cannot stand in this list", {},
                               "write a package without a colon, as in `- numpy=2.1`");
        } else if (auto selector = Selector::parse(key.substr(3))) {
            inner.selectors.push_back(std::move(*selector));
        } else {
            throw member.error("unknown selector `" + member.key + "`", {},
                               "write `linux`, `osx`, `unix` or `win` in it");
        }
        return inner;
    }

    std::string text_;
    std::vector<std::string_view> lines_;
    const std::string& file_;
    std::vector<EnvironmentEntry> entries_;
};

} // namespace

std::vector<EnvironmentEntry> parse_environment_file(std::string_view text,
                                                     const std::string& file) {
    return EnvironmentParser(text, file).parse();
}

} // namespace lockstep::interop
