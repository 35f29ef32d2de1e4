#include "tensor/npy.h"

#include <algorithm>
#include <array>
#include <bit>
#include <charconv>
#include <cstring>
#include <fstream>

#include "support/error.h"
#include "support/text.h"

namespace opcliff {
namespace {

static_assert(std::endian::native == std::endian::little);

constexpr std::string_view kMagic = "\x93NUMPY";
constexpr size_t kLongestHeader = size_t{1} << 20U;

/// NumPy's code without its byte order: "f4".
std::string type_code(Dtype dtype) {
  char kind = is_complex(dtype) ? 'c' : 'f';
  if (is_integer(dtype)) kind = lowest_integer(dtype) < 0 ? 'i' : 'u';
  if (dtype == Dtype::boolean) kind = 'b';
  return kind + std::to_string(item_size(dtype));
}

struct Header {
  TensorType type;
  bool big_endian = false;
  bool fortran_order = false;
};

/// The text from a key's value on, in a header that is a Python dict.
std::string_view value_of(std::string_view header, const std::string& key) {
  const size_t at = std::min(header.find("'" + key + "'"), header.find('"' + key + '"'));
  const size_t colon = header.find(':', at);
  if (colon == std::string_view::npos) throw Error("its header has no " + key);
  return trim(header.substr(colon + 1));
}

Dtype dtype_from(std::string_view code) {
  for (const std::string& each : dtype_names()) {
    const Dtype dtype = *parse_dtype(each);
    if (dtype == npy_dtype(dtype) && code == type_code(dtype)) return dtype;
  }
  throw Error("its dtype \"" + one_line(code, 20) +
              "\" is not one of torch's; save an array of numbers");
}

Shape shape_from(std::string_view text) {
  const size_t close = text.find(')');
  if (!text.starts_with('(') || close == std::string_view::npos) {
    throw Error("the shape in its header is not a tuple");
  }
  Shape shape;
  for (const std::string& part : split(trim(text.substr(1, close - 1)), ',')) {
    std::string_view digits = trim(part);
    if (digits.ends_with('L')) digits.remove_suffix(1);  // Python 2 wrote long integers so.
    int64_t size = -1;
    const char* end = digits.data() + digits.size();
    if (std::from_chars(end - digits.size(), end, size).ptr != end || size < 0) {
      throw Error("the shape in its header has the size \"" + one_line(digits, 30) + "\"");
    }
    shape.push_back(size);
  }
  return shape;
}

Header parse_header(std::string_view text) {
  Header header;
  std::string_view code = value_of(text, "descr");
  if (!code.starts_with('\'') && !code.starts_with('"')) {
    throw Error("it holds records; save an array of numbers");
  }
  code = code.substr(1, code.find(code[0], 1) - 1);
  header.big_endian = code.starts_with('>');
  if (code.find_first_of("<>|=") == 0) code.remove_prefix(1);
  header.type = {dtype_from(code), shape_from(value_of(text, "shape"))};

  const std::string_view order = value_of(text, "fortran_order");
  header.fortran_order = order.starts_with("True");
  if (!header.fortran_order && !order.starts_with("False")) {
    throw Error("the fortran_order in its header is neither True nor False");
  }
  return header;
}

std::string take(std::istream& in, size_t size) {
  std::string bytes(size, '\0');
  if (!in.read(bytes.data(), std::ssize(bytes))) throw Error("it ends inside its header");
  return bytes;
}

Header read_header(std::istream& in) {
  const std::string magic = take(in, kMagic.size());
  if (magic.starts_with("PK")) throw Error("it is an archive; save one array with numpy.save");
  if (magic != kMagic) throw Error("it is not a .npy file; write it with numpy.save");
  const int version = static_cast<unsigned char>(take(in, 2)[0]);
  if (version < 1 || version > 3) {
    throw Error("its format is version " + std::to_string(version) + ", and 1 to 3 are known");
  }
  const std::string field = take(in, version == 1 ? 2 : 4);
  uint32_t length = 0;
  std::memcpy(&length, field.data(), field.size());
  if (length > kLongestHeader) throw Error("its header claims a length of " + bytes_text(length));
  return parse_header(take(in, length));
}

void swap_bytes(const Tensor& tensor) {
  const int64_t width = item_size(real_dtype(tensor.dtype()));
  for (int64_t at = 0, size = byte_size(tensor.type()); at < size; at += width) {
    std::reverse(tensor.data() + at, tensor.data() + at + width);
  }
}

/// Puts in row-major order elements that are stored with the first axis varying fastest.
Tensor from_fortran_order(const Tensor& stored) {
  const Shape& shape = stored.shape();
  Tensor tensor(stored.dtype(), shape);
  const int64_t width = item_size(stored.dtype());
  for (int64_t from = 0, count = stored.numel(); from < count; ++from) {
    int64_t to = 0;
    int64_t rest = from;
    for (const int64_t size : shape) {
      to = to * size + rest % size;
      rest /= size;
    }
    std::copy_n(stored.data() + from * width, width, tensor.data() + to * width);
  }
  return tensor;
}

Tensor read_array(std::istream& in, int64_t file_size) {
  const Header header = read_header(in);
  const int64_t present = file_size - in.tellg();
  if (present != byte_size(header.type)) {
    throw Error("its header says " + one_line(type_text(header.type), 80) +
                ", which does not fit its " + plural(present, "byte") + " of data; save it again");
  }
  Tensor tensor(header.type.dtype, header.type.shape);
  if (!in.read(tensor.as<char>(), present)) throw Error("it ends inside its data");
  if (header.big_endian) swap_bytes(tensor);
  if (tensor.dtype() == Dtype::boolean) {
    for (uint8_t& byte : std::span(tensor.as<uint8_t>(), tensor.bytes().size())) {
      byte = byte != 0 ? 1 : 0;
    }
  }
  return header.fortran_order ? from_fortran_order(tensor) : tensor;
}

std::string header_for(const TensorType& type) {
  std::string shape;
  for (const int64_t size : type.shape) shape += (shape.empty() ? "" : ", ") + std::to_string(size);
  if (type.shape.size() == 1) shape += ',';
  std::string dict = std::string("{'descr': '") + (item_size(type.dtype) == 1 ? '|' : '<') +
                     type_code(type.dtype) + "', 'fortran_order': False, 'shape': (" + shape +
                     "), }";
  // The data starts at a multiple of 64, after the magic, the version, the length and a newline.
  dict.append(63 - (kMagic.size() + 4 + dict.size()) % 64, ' ') += '\n';
  const std::array<char, 4> fields = {1, 0, static_cast<char>(dict.size() % 256),
                                      static_cast<char>(dict.size() / 256)};
  return std::string(kMagic).append(fields.data(), fields.size()) + dict;
}

}  // namespace

Dtype npy_dtype(Dtype dtype) {
  if (dtype == Dtype::bfloat16) return Dtype::float32;
  return dtype == Dtype::complex32 ? Dtype::complex64 : dtype;
}

Tensor read_npy(const fs::path& path) {
  std::error_code failure;
  const auto size = static_cast<int64_t>(fs::file_size(path, failure));
  if (failure) throw Error("cannot read " + path.string() + ": " + failure.message());
  std::ifstream in(path, std::ios::binary);
  if (!in) throw_errno("read " + path.string());
  try {
    return read_array(in, size);
  } catch (const Error& error) {
    throw Error("cannot read " + path.string() + ": " + error.what());
  }
}

void write_npy(const fs::path& path, const Tensor& tensor) {
  const Tensor stored = tensor.to(npy_dtype(tensor.dtype()));
  write_file(path, header_for(stored.type()).append(stored.bytes()));
}

}  // namespace opcliff
