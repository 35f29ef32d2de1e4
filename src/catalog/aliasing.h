#pragma once

#include "catalog/catalog.h"

// Random programs of views and writes. A compiler rewrites them without writes, reorders them, and
// must then put every write and every shared block of memory back.
namespace opcliff::catalog {

/// It has only the ordinary edge.
Subject views_and_writes();

}  // namespace opcliff::catalog
