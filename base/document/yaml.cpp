#include "base/document/yaml.hpp"

#include "base/text.hpp"

#include <fmt/format.h>
#include <map>
#include <set>
#include <sstream>
#include <yaml-cpp/eventhandler.h>
#include <yaml-cpp/exceptions.h>
#include <yaml-cpp/parser.h>

namespace lockstep {
namespace {

constexpr std::size_t deepest_yaml = 32;

void reject_indenting_tabs(std::string_view text, std::string_view file) {
    for (unsigned number = 1; !text.empty(); ++number) {
        const std::string_view line = take_field(text, '\n');
        const std::size_t start = line.find_first_not_of(" \t");
        if (start != std::string_view::npos && line[start] != '#' && line.find('\t') < start) {
            throw input_error({std::string(file), number},
                              "this line is indented with a tab, which YAML forbids", {},
                              "indent it with spaces");
        }
    }
}

/// Builds values from the parser's events, which spares yaml-cpp's slow and recursive nodes.
class YamlBuilder : public YAML::EventHandler {
public:
    /// Aliases may add as much as `budget` bytes of values.
    YamlBuilder(std::string_view file, std::size_t budget) : file_(file), budget_(budget) {}

    TomlValue take() { return std::move(root_); }

    void OnDocumentStart(const YAML::Mark&) override {}
    void OnDocumentEnd() override {}
    void OnNull(const YAML::Mark& mark, YAML::anchor_t anchor) override {
        finish(at(mark, TomlValue::Type::table), anchor);
    }
    void OnAlias(const YAML::Mark& mark, YAML::anchor_t anchor) override {
        const auto found = anchors_.find(anchor);
        if (found == anchors_.end()) {
            throw at(mark, TomlValue::Type::table).error("an alias lies within its own anchor");
        }
        charge(found->second, open_.size());
        finish(found->second, YAML::NullAnchor);
    }
    void OnScalar(const YAML::Mark& mark, const std::string&, YAML::anchor_t anchor,
                  const std::string& text) override {
        TomlValue value = at(mark, TomlValue::Type::string);
        value.text = text;
        finish(std::move(value), anchor);
    }
    void OnSequenceStart(const YAML::Mark& mark, const std::string&, YAML::anchor_t anchor,
                         YAML::EmitterStyle::value) override {
        open(at(mark, TomlValue::Type::array), anchor);
    }
    void OnMapStart(const YAML::Mark& mark, const std::string&, YAML::anchor_t anchor,
                    YAML::EmitterStyle::value) override {
        open(at(mark, TomlValue::Type::table), anchor);
    }
    void OnSequenceEnd() override { close(); }
    void OnMapEnd() override { close(); }

private:
    struct Collection {
        TomlValue value;
        YAML::anchor_t anchor;
        std::optional<TomlValue> key;
        std::set<std::string> keys;
    };

    TomlValue at(const YAML::Mark& mark, TomlValue::Type type) const {
        return {.type = type, .file = file_, .begin = {static_cast<unsigned>(mark.line + 1), 1}};
    }

    void charge(const TomlValue& value, std::size_t depth) {
        const std::size_t cost = sizeof(TomlValue) + value.key.size() + value.text.size();
        if (cost > budget_ || depth > deepest_yaml) {
            throw value.error("the aliases of this YAML expand too far");
        }
        budget_ -= cost;
        for (const TomlValue& item : value.items) {
            charge(item, depth + 1);
        }
    }

    void open(TomlValue value, YAML::anchor_t anchor) {
        if (open_.size() == deepest_yaml) {
            throw value.error(fmt::format("this YAML is nested over {} deep", deepest_yaml));
        }
        open_.push_back({std::move(value), anchor});
    }

    void close() {
        Collection done = std::move(open_.back());
        open_.pop_back();
        finish(std::move(done.value), done.anchor);
    }

    void finish(TomlValue value, YAML::anchor_t anchor) {
        if (anchor != YAML::NullAnchor) {
            charge(value, 0);
            anchors_[anchor] = value;
        }
        if (open_.empty()) {
            root_ = std::move(value);
            return;
        }
        Collection& parent = open_.back();
        if (parent.value.is_array()) {
            parent.value.items.push_back(std::move(value));
        } else if (parent.key) {
            value.begin = parent.key->begin;
            parent.value.add(std::move(parent.key->text), std::move(value));
            parent.key.reset();
        } else if (parent.keys.insert(value.text).second) {
            parent.key = std::move(value);
        } else {
            throw value.error("the key `" + value.text + "` is given twice");
        }
    }

    std::string_view file_;
    std::size_t budget_;
    std::vector<Collection> open_;
    std::map<YAML::anchor_t, TomlValue> anchors_;
    TomlValue root_;
};

} // namespace

TomlValue parse_yaml(std::string_view text, std::string_view file) {
    reject_indenting_tabs(text, file);
    // YAML allows a tab between words, where yaml-cpp does not always take one.
    std::istringstream stream(replace_all(text, "\t", " "));
    YamlBuilder builder(file, 1'000'000 + 32 * text.size());
    try {
        YAML::Parser(stream).HandleNextDocument(builder);
    } catch (const YAML::Exception& error) {
        throw input_error(
            {std::string(file), static_cast<unsigned>(std::max(error.mark.line, 0) + 1)},
            "this is not valid YAML", {printable(error.msg)});
    }
    return builder.take();
}

} // namespace lockstep
