#pragma once

#include <complex>
#include <cstdint>
#include <functional>
#include <string>
#include <variant>
#include <vector>

#include "tensor/dtype.h"

namespace opcliff {

struct Arg;
struct NamedArg;
using Args = std::vector<Arg>;
using Kwargs = std::vector<NamedArg>;

/// Python's None.
struct None {
  bool operator==(const None&) const = default;
};

/// `$name`, an input or an earlier step; or `$name.1`, one result of a step that has several.
struct Ref {
  std::string name;
  int index = -1;
  auto operator<=>(const Ref&) const = default;
};

/// One of torch's named constants other than a dtype.
struct Symbol {
  std::string kind;  ///< "memory_format", "layout" or "device".
  std::string name;  ///< Such as "channels_last", "strided" or "cpu".
  bool operator==(const Symbol&) const = default;
};

struct Tuple {
  Args items;
  bool operator==(const Tuple&) const;
};

struct Dict {
  Kwargs items;
  bool operator==(const Dict&) const;
};

/// A Python object, made by calling `path`: a dotted name, or "file:PATH::Symbol".
struct Construct {
  std::string path;
  Args args;
  Kwargs kwargs;
  bool operator==(const Construct&) const;
};

/// An argument of a step. `Args` is a Python list.
struct Arg {
  using Value = std::variant<None, bool, int64_t, double, std::complex<double>, std::string, Dtype,
                             Symbol, Ref, Args, Tuple, Dict, Construct>;
  Value value;

  Arg() = default;
  template <class T>
    requires(!std::is_same_v<std::remove_cvref_t<T>, Arg> && std::is_constructible_v<Value, T>)
  Arg(T&& from) : value(std::forward<T>(from)) {}

  template <class T>
  const T* get() const {
    return std::get_if<T>(&value);
  }
  template <class T>
  T* get() {
    return std::get_if<T>(&value);
  }
  template <class T>
  bool is() const {
    return std::holds_alternative<T>(value);
  }
  bool operator==(const Arg&) const;
};

struct NamedArg {
  std::string name;
  Arg value;
  bool operator==(const NamedArg&) const = default;
};

/// A list of integers.
Arg int_list(const std::vector<int64_t>& values);
/// The items of a list or tuple, else null.
const Args* items_of(const Arg& arg);
/// The value of a keyword, else null.
const Arg* find_kwarg(const Kwargs& kwargs, std::string_view name);

/// Calls `visit` on `arg`, and then on everything inside it.
void walk(Arg& arg, const std::function<void(Arg&)>& visit);
void walk(const Arg& arg, const std::function<void(const Arg&)>& visit);

/// "$name" or "$name.1".
std::string ref_text(const Ref& ref);

}  // namespace opcliff
