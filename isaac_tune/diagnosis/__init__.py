"""Why a run learns badly: rules over its curves. They read no file, and know no sweep."""
