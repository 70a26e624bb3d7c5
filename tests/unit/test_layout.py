"""The lint for the layout passes small trees that keep to it, and names each way of breaking it."""

import subprocess
import tempfile
import unittest
from pathlib import Path

from layout import USES, check_table, faults

RULES = """
rule cc
  command = cc -c -I.. $in -o $out
rule ar
  command = ar crs $out $in
rule link
  command = cc -shared $in -o $out
"""


def lint(files: dict[str, str], programs: list[list[str]] | None = None) -> str:
    """Build the files, by default as one program, and return the complaints. All but the first
    source of a program reach it through an archive."""
    files = {"lib/base/any.c": "", **files}
    sources = [name for name in files if name.endswith(".c")]
    steps = [f"build {name}.o: cc ../{name}" for name in sources]
    for i, (first, *rest) in enumerate(programs or [sources]):
        steps.append(f"build {i}.a: ar {' '.join(name + '.o' for name in rest)}")
        steps.append(f"build program{i}: link {first}.o {i}.a")
    with tempfile.TemporaryDirectory() as directory:
        root = Path(directory)
        for name, text in {**files, "build/build.ninja": RULES + "\n".join(steps)}.items():
            (root / name).parent.mkdir(parents=True, exist_ok=True)
            (root / name).write_text(text + "\n")
        subprocess.run(["git", "init", "--quiet", root], check=True)
        subprocess.run(["ninja", "-C", root / "build"], check=True, stdout=subprocess.DEVNULL)
        return "\n".join(faults(USES, root, root / "build"))


def including(file: str, header: str) -> str:
    return lint({header: "", file: f'\n#include "{header}"'})


def calling_round(count: int) -> dict[str, str]:
    """Modules that each call the next, and include only a header that they share."""
    return {
        "ctl/internal.h": "".join(f"void f{i}(void);" for i in range(count)),
        **{
            f"ctl/m{i}.c": f'#include "ctl/internal.h"\nvoid f{i}(void) {{ f{(i + 1) % count}(); }}'
            for i in range(count)
        },
    }


class Arrows(unittest.TestCase):
    def test_an_include_along_an_arrow_passes(self) -> None:
        for file, header in [
            ("lib/ring/a.h", "lib/store/b.h"),
            ("lib/store/a.h", "lib/ring/ring.h"),
            ("daemon/cluster/a.h", "daemon/engine/contract.h"),
            ("ctl/top/a.h", "ctl/io/b.h"),
            ("tests/unit/a.h", "daemon/supervisor/b.h"),
        ]:
            with self.subTest(file):
                self.assertEqual(including(file, header), "")

    def test_one_against_the_table_is_named_with_its_line_and_remedy(self) -> None:
        for file, header in [
            ("lib/base/a.h", "lib/store/b.h"),
            ("lib/store/a.h", "lib/ring/request.h"),
            ("daemon/core/traffic/a.h", "daemon/core/membership/b.h"),
            ("daemon/core/a.h", "daemon/log.h"),
            ("daemon/cluster/a.h", "daemon/clients/b.h"),
            ("daemon/clients/a.h", "daemon/engine/worker.h"),
            ("daemon/engine/compat/a.h", "daemon/engine/contract.h"),
            ("jobs/agent/a.h", "ctl/b.h"),
            ("ctl/io/a.h", "io/trace/b.h"),
            ("ctl/a.h", "tests/support/b.h"),
        ]:
            with self.subTest(file):
                self.assertRegex(including(file, header), f"^{file}:2: .* include {header}; take")

    def test_another_spelling_changes_nothing(self) -> None:
        for spelling in ['#include "../../ctl/b.h"', " # include <ctl/b.h>"]:
            found = lint({"ctl/b.h": "", "lib/ring/a.h": spelling})
            self.assertIn("lib/ring may not include ctl/b.h", found)

    def test_only_some_parts_include_mpi(self) -> None:
        self.assertEqual(lint({"daemon/engine/a.h": "#include <mpi.h>"}), "")
        self.assertIn("may not include mpi.h", lint({"daemon/cluster/a.h": "#include <mpi.h>"}))

    def test_a_new_folder_must_enter_the_table(self) -> None:
        self.assertIn("daemon/new/a.h:1: its folder is not in", lint({"daemon/new/a.h": ""}))

    def test_the_table_may_have_no_circle(self) -> None:
        self.assertEqual(list(check_table(USES)), [])
        [fault] = check_table({**USES, "daemon/net": "daemon/clients/local.h"})
        self.assertIn("circle: daemon/clients, daemon/net;", fault)


class Cores(unittest.TestCase):
    def test_a_core_includes_nothing_that_acts(self) -> None:
        for header in ["unistd.h", "sys/socket.h", "pthread.h", "systemd/sd-event.h"]:
            found = lint({"jobs/core/a.h": f"#include <string.h>\n#include <{header}>"})
            self.assertRegex(found, f"^jobs/core/a.h:2: a core may not include {header};")
        self.assertIn("a core may not", including("daemon/core/a.h", "lib/base/clock.h"))

    def test_nor_through_another_header(self) -> None:
        found = lint(
            {"lib/base/b.h": "#include <time.h>", "daemon/core/a.h": '#include "lib/base/b.h"'}
        )
        self.assertIn("may not include time.h, as it does through lib/base/b.h", found)

    def test_a_core_opens_no_file(self) -> None:
        source = '#include <stdio.h>\nvoid *f(void) { return fopen("x", "r"); }'
        self.assertEqual(lint({"jobs/agent/a.c": source}), "")
        self.assertIn("a core may not use fopen", lint({"jobs/core/a.c": source}))


class Circles(unittest.TestCase):
    def test_three_modules_may_form_one(self) -> None:
        self.assertEqual(lint(calling_round(3)), "")

    def test_a_shared_header_does_not_hide_one_of_four(self) -> None:
        found = lint(calling_round(4))
        self.assertIn("4 modules form a circle", found)
        self.assertIn("ctl/m3 uses ctl/m0 (f0)", found)

    def test_an_include_can_close_one(self) -> None:
        files = {**calling_round(4), "ctl/m0.h": "", "ctl/m3.c": "void f3(void) {}"}
        self.assertEqual(lint(files), "")
        found = lint({**files, "ctl/m3.h": '#include "ctl/m0.h"'})
        self.assertIn("ctl/m3 uses ctl/m0 (m3.h:1)", found)

    def test_a_name_is_looked_up_only_in_its_own_program(self) -> None:
        programs = [["ctl/m0.c", "ctl/m1.c"], ["ctl/m2.c", "ctl/m3.c"]]
        self.assertEqual(lint(calling_round(4), programs), "")


if __name__ == "__main__":
    unittest.main()
