#pragma once

#include "base/document/toml_value.hpp"
#include "interop/import/specs/reading.hpp"

// The parts of a pyproject.toml: the standard tables, Poetry's and uv's.

namespace lockstep::interop {

/// Reads the tables of a pyproject.toml, or those that another format was translated to.
void read_pyproject_tables(SpecReading& reading, const TomlValue& document);

// Poetry's notation, which its lock shares. Each throws Error.
/// One range, such as `^1.2`.
pypi::SpecifierSet poetry_specifiers(const std::string& text);
/// The ranges between `||`. Those of Python that lockstep has no release of do not count.
std::vector<pypi::SpecifierSet> poetry_alternatives(const std::string& text, bool is_python);
pypi::Marker poetry_python_marker(const std::string& text);
/// Where a dependency applies, by its `python`, `platform` and `markers`.
pypi::Marker poetry_marker(const TomlValue& entry);

/// A pyproject.toml in which what `[tool.poetry]` asks for is also said in the standard tables and
/// uv's. Each new value has the line of the one that it comes from.
TomlValue with_poetry_translated(SpecReading& reading, const TomlValue& document);

/// Reads the indexes and options of a table with uv's keys. `heading` names it in messages.
void read_uv_options(SpecReading& reading, const std::string& heading, const TomlValue& table);

/// Reads `[tool.uv]` once the requests are in. `extras` and `groups` are those that are imported.
void read_uv_settings(SpecReading& reading, const TomlValue& table,
                      const std::vector<std::string>& extras,
                      const std::vector<std::string>& groups);

/// Records a whole setting of a TOML file as not carried over.
void leave_setting(SpecReading& reading, const std::string& table, const TomlValue& value,
                   const std::string& reason, const std::string& hint = {});

} // namespace lockstep::interop
