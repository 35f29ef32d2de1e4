#include <cmath>

#include "check.h"
#include "suite/limits.h"
#include "tensor/npy.h"

namespace opcliff {
namespace {

using namespace std::string_literals;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

Args args_of(const std::string& args) { return only_case(with_args(args)).steps.at(0).args; }

std::string one_test(const std::string& id) {
  return "tests: [{id: " + id + ", op: a::f, in: []}]\n";
}

TEST(Yaml, ScalarsAreThoseOfVersionOnePointOne) {
  EXPECT_TRUE(args_of("yes, No, ON, off, ~, Null") ==
              (Args{true, false, true, false, None{}, None{}}));
  EXPECT_TRUE(Arg(args_of("1_000, 0x1F, -0b11, 010, +7, 1:30, !!int '3'")) ==
              int_list({1000, 31, -3, 8, 7, 90, 3}));
  EXPECT_TRUE(args_of("1e-3, 1E3, -.5, 1_0.5, 2., 1:30.5, -.inf, !!float 1") ==
              (Args{1e-3, 1e3, -0.5, 10.5, 2.0, 90.5, -HUGE_VAL, 1.0}));
  EXPECT_TRUE(args_of("y, n, '1e-3', \"null\", 08, 1e, 1.2.3, inf, !!str 1") ==
              (Args{"y"s, "n"s, "1e-3"s, "null"s, "08"s, "1e"s, "1.2.3"s, "inf"s, "1"s}));
}

TEST(Yaml, AliasesAndMerges) {
  const Case c = only_case(R"(
x-first: &first {shape: &size [2], dtype: int8}
x-second: &second {dtype: int16, init: ones}
tests:
  - inputs:
      a: *first
      b: {<<: [*first, *second]}
      on: {dtype: bool, <<: *second, shape: *size}
    graph: [{op: a::f, args: [$on]}]
)");
  EXPECT_THAT(lines_of(c),
              ElementsAre(HasSubstr("[2], dtype: int8, init: randint"),
                          HasSubstr("[2], dtype: int8, init: ones"),
                          HasSubstr("[2], dtype: bool, init: ones"), HasSubstr("[$on]")));
}

TEST(Yaml, EncodingsAndLineEnds) {
  const std::string text = "tests:\n- id: é😀\n  graph: [{op: a::f}]\n";
  Lines forms = {"\xef\xbb\xbf" + text, replace_all(text, "\n", "\r\n"),
                 replace_all(text, "\n", "\r"), "---\n" + text + "...\n---\n"};
  for (const unsigned shift : {0U, 8U}) {
    std::string bytes;
    for (const unsigned unit :
         std::u16string(u"\ufefftests:\r\n- id: é😀\r\n  graph: [{op: a::f}]")) {
      bytes += {static_cast<char>(unit >> shift), static_cast<char>(unit >> (8 - shift))};
    }
    forms.insert(forms.end(), {bytes, bytes.substr(2)});
  }
  for (const std::string& form : forms) {
    const Suite suite = parse(form);
    ASSERT_THAT(ids_of(suite.tests), ElementsAre("é😀"));
    EXPECT_THAT(suite.tests[0].operators.at(0).place, testing::EndsWith(":16"));
  }
}

TEST(Yaml, NoTestIsDroppedSilently) {
  EXPECT_TRUE(parse("# nothing\n").tests.empty());
  expect_errors({
      {"^test: []", R"(did you mean "tests"?)"},
      {one_test("a") + "^Tests: []", R"(did you mean "tests"?)"},
      {"^cases: [{id: a, op: a::f, in: []}]", R"(did you mean "tests"?)"},
      {one_test("a") + "^" + one_test("b"), "given twice"},
      {one_test("a") + "---\n^" + one_test("b"), "a second YAML document"},
      {"tests:\n- op: a::f\n  in: []\n  id: \"a\n- {op: a::g, in: []}\n^", "not valid YAML"},
      {"^- {op: a::f, in: []}", R"(under "tests:")"},
      {"^op: a::f\nin: []", R"(under "tests:")"},
      {"tests:\n  ^id: a", "must be a list"},
      {"tests: [^3]", "must be a mapping"},
  });
}

TEST(Yaml, MistakesNameTheirPlace) {
  expect_errors({
      {"tests:\n\t^- a", "not tabs"},
      {"^```yaml\ntests: []\n```", "Markdown"},
      {"tests:\n^\u00a0\u00a0- id: a", "no-break spaces"},
      {"dims:\u00a0{}\ntests^: []", "no-break spaces"},
      {"tests: []\n# caf^\xe9\n", "not UTF-8"},
      {"tests: ^\x01", "control character"},
      {"^,", "not valid YAML"},
      {"tests: ^*nothing", "not valid YAML"},
      {"tests: &a [^*a]", "inside the value"},
      {"tests: ^!!python/tuple []", "!!python/tuple"},
      {"dims: {<<: ^3}", "merges mappings"},
      {"dims: {^[a]: 3}", "a key must be a name"},
      {"version: ^3\nsomething: new", "upgrade opcliff"},
      {"version: ^one", "write version: 2"},
  });
}

TEST(Yaml, NestingAndAliasesAreLimited) {
  std::string bomb = "a0: &a0 [1, 1, 1, 1, 1, 1, 1, 1, 1, 1]\n";
  for (int i = 1; i < 12; ++i) {
    const std::string name = "a" + std::to_string(i);
    bomb += name + ": &" + name + " [" + repeated("*a" + std::to_string(i - 1) + ", ", 10) + "]\n";
  }
  EXPECT_THAT(error_of([&] { parse(bomb); }),
              testing::AllOf(HasSubstr("s.yaml:8:"), HasSubstr("aliases expand")));
  const std::string deep = repeated("[", 99) + repeated("]", 99);
  EXPECT_THAT(parse("x-a: " + deep).warnings, IsEmpty());
  expect_errors(
      {{"a: " + repeated("[", 99) + "^" + repeated("[", 101) + repeated("]", 200), "limit of 100"},
       {"a: &a " + deep + "\nb: [^*a]", "limit of 100"}});
  expect_errors({{repeated("[", 100) + "^" + repeated("[", 100'000), "limit of 100"}}, "s.json");
}

TEST(Json, ReadsWhatPythonAndEditorsWrite) {
  const Case c = only_case(
      "{\n\t\"tests\": [{\"id\":\"\\ud83d\\ude00\\u00e9\\/\\n\", // why\n\t\t\"graph\": [{\"op\": "
      "\"a::f\", "
      "\"args\": [1e-05, -Infinity, 9007199254740993, \"1\", null, true, NaN,]}]}]}");
  EXPECT_EQ(c.id, "😀é/\n");
  EXPECT_THAT(lines_of(c).at(0),
              HasSubstr(R"([1.0e-05, -.inf, 9007199254740993, "1", null, true, .nan])"));
  EXPECT_EQ(only_case("{tests: [{id: flow, graph: [{op: a::f}]}]}").id, "flow");
}

TEST(Json, MistakesNameTheirPlace) {
  expect_errors(
      {
          {"{\"dims\": {}\n ^\"tests\": []}", R"(expected "," or "}")"},
          {"{^'tests': []}", "double quotes"},
          {R"({"tests": [^None]})", "expected a value"},
          {R"({"tests": [^010]})", "expected a value"},
          {R"({"tests": [^)", "the file ends"},
          {R"({"tests": ^"a)", "not closed"},
          {R"({"tests": "\^q"})", "unknown escape"},
          {R"({"tests": "\ud83d^"})", "surrogate"},
          {"{}\n^{}", "one object"},
          {"{\n\t\"tests\": [],\n\t^\"tests\": []}", "given twice"},
      },
      "s.json");
}

TEST(Selection, MatchesExactlyOrByPrefixInSuiteOrder) {
  const auto tests = parse(
                         "tests: [{id: ab, op: a::f, in: []}, {id: a, op: a::f, in: []}, {id: "
                         "t__n=1, op: a::f, in: []}]")
                         .tests;
  EXPECT_THAT(ids_of(select_tests(tests, {})), ElementsAre("ab", "a", "t__n=1"));
  EXPECT_THAT(ids_of(select_tests(tests, {"t*", "a"})), ElementsAre("a", "t__n=1"));
  EXPECT_THAT(ids_of(select_tests(tests, {"a*", "a"})), ElementsAre("ab", "a"));
  EXPECT_EQ(error_of([&] { select_tests(tests, {"a", "abb"}); }),
            R"(no test matches "abb"; did you mean "ab"?)");
  EXPECT_THAT(error_of([&] { select_tests(tests, {"t"}); }), HasSubstr(R"(did you mean "t*"?)"));
}

class Files : public testing::Test {
 protected:
  fs::path at(const std::string& name) const { return fs::canonical(folder_.path()) / name; }
  fs::path put(const std::string& name, const std::string& content) const {
    write_file(at(name), content);
    return at(name);
  }
  std::string load_error(const std::string& text) const {
    return error_of([&] { load_suite(put("s.yaml", text)); });
  }
  fs::path put_npy(int version, const std::string& header, const std::string& data) const {
    std::string start =
        "\x93NUMPY"s + static_cast<char>(version) + '\0' + static_cast<char>(header.size());
    return put("x.npy", start.append(version == 1 ? 1 : 3, '\0') + header + data);
  }

 private:
  TempFolder folder_;
};

TEST_F(Files, IncludedTestsComeFirstAndMayRepeat) {
  put("sub/b.yaml", "include: c.json\ndims: {N: 0x2}\n" + one_test("b"));
  put("sub/c.json",
      R"({"presets": {"p": {"value": 1, "type": "const"}}, "tests": [{"id": "c", "op": "a::f", "in": []}]})");
  const Suite suite =
      load_suite(put("s.yaml", one_test("a") + "include: [sub/b.yaml, sub/c.json]\ndims: {N: "
                                               "2}\npresets: {p: {type: const, value: 1}}"));
  EXPECT_THAT(ids_of(suite.tests), ElementsAre("c", "b", "c", "a"));
  EXPECT_EQ(suite.files, (std::vector{at("s.yaml"), at("sub/b.yaml"), at("sub/c.json")}));
}

TEST_F(Files, IncludeMistakesNameTheirPlace) {
  put("loop.yaml", "include: ./s.yaml");
  put("dims.yaml", "dims: {N: 3}");
  EXPECT_THAT(load_error("include: loop.yaml"),
              HasSubstr("loop.yaml:1:10: including \"./s.yaml\" makes a cycle"));
  EXPECT_THAT(load_error("include: gone.yaml"), HasSubstr("s.yaml:1:10: cannot read"));
  EXPECT_THAT(load_error("include: dims.yaml\ndims: {N: 2}"),
              testing::AllOf(HasSubstr("s.yaml:2:8: the dim \"N\""), HasSubstr("dims.yaml:1:11")));
  EXPECT_THAT(error_of([&] { load_suite(at("gone.yaml")); }), HasSubstr("No such file"));
}

TEST_F(Files, SizeAndIncludesAreLimited) {
  fs::resize_file(put("huge.yaml", ""), suite::kMaxFileBytes + 1);
  EXPECT_THAT(load_error("include: huge.yaml"), HasSubstr("limit of 256 MiB"));
  for (int i = 0; i <= suite::kMaxIncludeDepth; ++i)
    put(std::to_string(i), "include: " + std::to_string(i + 1));
  EXPECT_THAT(load_error("include: 0"), HasSubstr("limit of 64"));
  put("empty", "");
  put("wide", "include: [" + repeated("empty, ", 200) + "]");
  EXPECT_THAT(load_error("include: [" + repeated("wide, ", 200) + "]"),
              HasSubstr("limit of 10,000 includes"));
  put("many", "tests: [" + repeated("0, ", 2000) + "]");
  EXPECT_THAT(load_error("include: [" + repeated("many, ", 501) + "]"),
              HasSubstr("limit of 1,000,000 tests"));
}

TEST_F(Files, AModulesFileIsFoundInTheWorkingDirectoryAndThenBesideTheSuite) {
  put("suites/m.py", "");
  put("suites/both.py", "");
  put("both.py", "");
  const auto path_of = [&](const std::string& file) {
    const Suite suite = parse_suite(
        "tests: [{op: {type: module, path: 'file:" + file + "::M'}, in: []}]", "suites/s.yaml");
    return suite.tests.at(0).sides[0]->steps[0].module->path;
  };
  const fs::path before = fs::current_path();
  fs::current_path(at(""));
  EXPECT_EQ(path_of("both.py"), "file:both.py::M");
  EXPECT_EQ(path_of("m.py"), "file:" + at("suites/m.py").string() + "::M");
  EXPECT_EQ(path_of("gone.py"), "file:gone.py::M");

  save_suite("found/1/case.yaml",
             {{"c", {}, {{.name = "out", .module = Construct{"file:both.py::M"}}}, {{"out"}}}});
  fs::current_path(before);
  EXPECT_THAT(read_file(at("found/1/case.yaml")), HasSubstr("file:../../both.py::M"));
  EXPECT_EQ(load_suite(at("found/1/case.yaml")).tests.at(0).sides[0]->steps[0].module->path,
            "file:" + at("both.py").string() + "::M");
}

TEST_F(Files, ATensorsFileIsBesideTheFileThatNamesIt) {
  const Tensor saved = generate({{Dtype::bfloat16, {2, 3}}, Arange{}}, 0);
  write_npy(at("sub/x.npy"), saved);
  put("sub/p.yaml", "presets: {p: {file: x.npy, dtype: bfloat16}}");
  const Suite suite = load_suite(put("s.yaml", "include: sub/p.yaml\n" + with_tensor("ref: p")));
  EXPECT_EQ(input_values(suite.tests.at(0).sides[0]->inputs.at(0), 0).bytes(), saved.bytes());
  EXPECT_EQ(suite.files.back(), at("sub/x.npy"));
  EXPECT_THAT(load_error(with_tensor("file: sub/x.npy, shape: [6]")),
              HasSubstr(":3:33: \"sub/x.npy\" holds float32[2,3]"));
  EXPECT_THAT(load_error(with_tensor("file: sub/x.npy, dtype: int32")),
              HasSubstr("correct the dtype"));
  EXPECT_THAT(load_error(with_tensor("file: x.npy")), HasSubstr("s.yaml:3:15: cannot read"));
}

TEST_F(Files, NpyKeepsEveryDtypeAndShape) {
  for (const std::string& name : dtype_names()) {
    for (const Shape& shape : {Shape{}, Shape{0, 2}, Shape{5}, Shape{2, 3}}) {
      const Dtype dtype = *parse_dtype(name);
      const Tensor saved = generate({{dtype, shape}, default_fill(dtype)}, 1);
      write_npy(at("x.npy"), saved);
      const Tensor loaded = read_npy(at("x.npy"));
      EXPECT_EQ(loaded.type(), (TensorType{npy_dtype(dtype), shape}));
      EXPECT_EQ(loaded.to(dtype).bytes(), saved.bytes()) << name;
      EXPECT_EQ((fs::file_size(at("x.npy")) - loaded.bytes().size()) % 64, 0U);
    }
  }
}

TEST_F(Files, NpyReadsEachVersionAndOrder) {
  for (const int version : {1, 2, 3}) {
    const Tensor tensor =
        read_npy(put_npy(version, "{'descr': '>i2', 'fortran_order': True, 'shape': (2, 3), }\n",
                         "\0\1\0\4\0\2\0\5\0\3\0\6"s));
    EXPECT_EQ(tensor.bytes(), "\1\0\2\0\3\0\4\0\5\0\6\0"s);
  }
  const Tensor z = read_npy(put_npy(1, "{'shape': (1L,), 'fortran_order': False, 'descr': '>c8'}",
                                    "\x3f\x80\0\0\x40\0\0\0"s));
  EXPECT_EQ(to_complex(z.at(0)), std::complex<double>(1, 2));
}

TEST_F(Files, NpySaysWhatIsCorrupt) {
  const auto error = [](const fs::path& path) { return error_of([&] { read_npy(path); }); };
  const auto header = [](const std::string& descr, const std::string& shape) {
    return "{'descr': " + descr + ", 'fortran_order': False, 'shape': " + shape + "}";
  };
  EXPECT_THAT(error(put("x.npy", "1, 2, 3, 4")), HasSubstr("x.npy: it is not a .npy file"));
  EXPECT_THAT(error(put("x.npy", "PK\3\4 and more")), HasSubstr("an archive"));
  EXPECT_THAT(error(put("x.npy", "\x93NUMPY\1\0\x40\0{"s)), HasSubstr("ends inside its header"));
  EXPECT_THAT(error(put("x.npy", "\x93NUMPY\2\0\xff\xff\xff\xff"s)), HasSubstr("claims a length"));
  EXPECT_THAT(error(put_npy(4, "{}", "")), HasSubstr("version 4"));
  EXPECT_THAT(error(put_npy(1, "{}", "")), HasSubstr("has no descr"));
  EXPECT_THAT(error(put_npy(1, header("'|O'", "()"), "")), HasSubstr("not one of torch's"));
  EXPECT_THAT(error(put_npy(1, header("[('a', '<f4')]", "()"), "")), HasSubstr("records"));
  EXPECT_THAT(error(put_npy(1, header("'<f4'", "(-1,)"), "")), HasSubstr("the size \"-1\""));
  EXPECT_THAT(error(put_npy(1, header("'<f4'", "(2,)"), "abcd")), HasSubstr("4 bytes of data"));
  EXPECT_THAT(error(put_npy(1, header("'<f4'", "(9999999999, 9999999999)"), "")),
              HasSubstr("0 bytes of data"));
}

}  // namespace
}  // namespace opcliff
