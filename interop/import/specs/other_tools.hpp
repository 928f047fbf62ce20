#pragma once

#include "base/document/toml_value.hpp"
#include "interop/import/specs/reading.hpp"

// The tables of a pyproject.toml that belong to PDM, Rye, Hatch and conda-lock.

namespace lockstep::interop {

/// PDM searches all its sources as pip does. The one called `pypi` takes PyPI's place.
void read_pdm_sources(SpecReading& reading, const TomlValue& document);

/// Remarks on the settings of those tools that lockstep has no counterpart of.
void leave_other_tools(SpecReading& reading, const TomlValue& document);

} // namespace lockstep::interop
