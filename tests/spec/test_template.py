import os
import subprocess

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sparkqual.orchestrator.spec.names import TemplateError
from sparkqual.orchestrator.spec.template import Member, Scope

NODES = (
    Member("a", "192.0.2.1", "/home/a b", {"nic": "eth0", "model": "~/m"}),
    Member("b", "192.0.2.2", "/home/b"),
    Member("c", "2001:db8::3"),
)
NASTY = "a'b\"c $(echo run) `echo run` \\ ; #\n* ~ !x"


def scope(rank=0, **fields):
    return Scope(NODES[rank], NODES, "main", **fields)


def bash(script, env=None):
    done = subprocess.run(["bash", "-c", script], capture_output=True, check=True, env=os.environ | (env or {}))
    return done.stdout.decode()


@pytest.mark.parametrize(
    ("template", "expected"),
    [
        ("x ${{ rank }}/${{ world }} ${{ head.address }}:${{ port + 1 }}", "x 1/3 192.0.2.1:8001"),
        ("${{ workers | endpoints(50052) }}", "'192.0.2.2:50052,[2001:db8::3]:50052'"),
        ("${{ nodes | map(attribute='name') }}", "a b c"),
        ("x ${{ '--headless' if rank }} ${{ '--api' if not rank }}.", "x --headless ."),
        ("${{ vars.items }} ${{ vars.on }} ${{ vars.empty }}", "'a b' c true ''"),
        ("${{ vars.json }}", """'{"k":[1,"<"]}'"""),
        ("${{ {'a': {'b': '}}'}} | tojson }}", """'{"a":{"b":"}}"}}'"""),
        ("${{ 'a | b' | raw }}", "a | b"),
        ("${{ node.vars.gid | default(3) }} ${{ vars.absent is defined }}", "3 false"),
        ("${{ vars.home }} ${{ head.vars.model }} ${{ vars.linked }}", "/home/b/x '/home/a b/m' /home/b/x/b"),
        ("${{ url }}", "http://192.0.2.1:8000"),
        ("${#a[@]} {{.State.Pid}} {% x %} {#y#} ${{ arm }}", "${#a[@]} {{.State.Pid}} {% x %} {#y#} main"),
        ("x # don't ${{ nonsense }}\n${{ 'a b' }}", "x # don't ${{ nonsense }}\n'a b'"),
        ("echo ${{ rank }}>rank", "echo '1'>rank"),
        ('"$DIR${{ rank }}"', '"${DIR}1"'),
    ],
)
def test_commands(template, expected):
    values = {
        "items": ["a b", "c"],
        "on": True,
        "empty": "",
        "json": {"k": [1, "<"]},
        "home": "~/x",
        "linked": "${{ vars.home }}/${{ node.name }}",
    }
    assert scope(1, vars=values).command(template) == expected


BARE = [
    "printf %s @",
    'printf %s "$(printf %s @)"',
    "x='\"'; y=\"'\"; z=$'\\''; printf %s @",
    "# it's a comment\nprintf %s @",
    ': a#"\n"; printf %s @',
    ": <<'E' <<-F\nit's\nE\n\t\"\n\tF\nprintf %s @",
    ': <<<"x"; : $((1 << 2)) ${#x} "${x:-"}"}"; ((1 << 2)); printf %s @',
    ": \\' `echo`; printf %s @",
    "f() { printf %s @; }; (f)",
]


@pytest.mark.parametrize("script", BARE)
def test_a_value_outside_quotes_reaches_the_program_unchanged(script):
    assert bash(scope(vars={"v": NASTY}).command(script.replace("@", "${{ vars.v }}"))) == NASTY


def test_a_syntax_error_in_the_recipe_does_not_expose_a_line_of_a_value():
    command = scope(vars={"v": "\necho run\n#"}).command("x=(x=(${{ vars.v }}\necho end")
    assert "run" not in subprocess.run(["bash", "-c", command], capture_output=True, text=True).stdout


@settings(derandomize=True, max_examples=40, deadline=None, database=None)
@given(st.lists(st.text("ab'\"\\$`(){}[]*?!#&|;<> \n\té=,"), max_size=6))
def test_a_list_is_as_many_words(items):
    command = scope(changed_files=items).command("printf '%s\\0' start ${{ changed_files }}")
    assert bash(command).split("\0")[1:-1] == items


@pytest.mark.parametrize(
    "script",
    [
        "echo '@'",
        'echo "@"',
        "echo $'@'",
        "echo `echo @`",
        "echo ${x:-@}",
        "echo $((@))",
        "cat <<E\n@\nE",
        "cat <<'E'\n@\nE",
        'echo "$(echo "@")"',
        'echo "$(case x in x) echo "@";; esac)"',
    ],
)
def test_inside_quotes_only_a_value_that_needs_none_is_allowed(script):
    template = script.replace("@", "${{ vars.v }}")
    assert bash(scope(vars={"v": 12}).command(template)) == "12\n"
    with pytest.raises(TemplateError, match="needs quoting"):
        scope(vars={"v": "a b"}).command(template)


@pytest.mark.parametrize(
    ("template", "said"),
    [
        ("${{ rnak }}", "Did you mean `rank`?"),
        ("${{ model }}", "Did you mean `vars.model`?"),
        ("${{ vars.modle }}", "Did you mean `model`?"),
        ("${{ vars.needed }}", "--set needed=VALUE"),
        ("${{ vars.loop }}", "in terms of itself"),
        ("${{ head.adress }}", "Did you mean `address`?"),
        ("${{ head }}", "Use its `.address`"),
        ("${{ node.vars.gid }}", "a has no var `gid`"),
        ("${{ secrets.KEY }}", "Export KEY"),
        ("${{ none }}", "null"),
        ("${{ rank", "never closed"),
        ("${{ rank + }}", "cannot be evaluated"),
        ("${{ 1 // rank }}", "cannot be evaluated"),
        ("${{ arm.__class__.__mro__ }}", "unsafe"),
        ("\\${{ rank }}", "shell syntax"),
        ("$${{ rank }}", "shell syntax"),
        ("cat <<E\n$${{ arm }}\nE", "shell syntax"),
        ("cat <<main\n${{ arm }}\nrm x\nmain", "would end the here-document"),
    ],
)
def test_mistakes_name_their_fix(template, said):
    with pytest.raises(TemplateError) as raised:
        scope(vars={"model": "m", "needed": None, "loop": "${{ vars.loop }}"}).command(template)
    assert said in str(raised.value)


def test_what_is_empty_or_lacking_is_not_exported():
    env = {"NIC": "${{ node.vars.nic }}", "ALSO": "=${{ env.NIC }}", "EMPTY": "", "CACHE": "~/c", "ZERO": "0"}
    assert scope(0).env(env) == {"NIC": "eth0", "ALSO": "=eth0", "CACHE": "/home/a b/c", "ZERO": "0"}
    assert scope(1).env(env) == {"CACHE": "/home/b/c", "ZERO": "0"}
    with pytest.raises(TemplateError, match="no var `typo`"):
        scope().env({"A": "${{ vars.typo }}"})


@pytest.mark.parametrize(
    "template", ["printf %s k=${{ secrets.K }}", 'printf %s "k=${{ vars.key }}"', "printf %s k=${{ env.KEY }}"]
)
def test_a_secret_reaches_the_program_but_not_the_command(template):
    secretive = scope(secrets={"K": NASTY}, vars={"key": "${{ secrets.K }}"}, arm_env={"KEY": "${{ secrets.K }}"})
    command = secretive.command(template)
    assert "echo run" not in command
    assert bash(command, secretive.environment()) == f"k={NASTY}"
    assert secretive.text("${{ secrets.K }}") == NASTY


@pytest.mark.parametrize(
    "source", ["secrets.K | urlencode", "secrets.K.upper()", "secrets.K[:2]", "secrets | docker_env"]
)
def test_a_secret_cannot_be_changed_in_a_template(source):
    with pytest.raises(TemplateError):
        scope(secrets={"K": "hunter2"}).command(f"${{{{ {source} }}}}")


def test_docker_env_passes_a_secret_by_name_and_sees_a_steps_own_env():
    secretive = scope(1, secrets={"K": "hunter2"}, arm_env={"KEY": "x${{ secrets.K }}", "NIC": "${{ node.vars.nic }}"})
    assert secretive.command("${{ env | docker_env }}", {"A": "b c"}) == "-e KEY -e 'A=b c'"
    assert secretive.environment({"A": "b c"}) == {"KEY": "xhunter2", "A": "b c", "SPARKQUAL_SECRET_K": "hunter2"}


def test_an_unknown_home_is_left_to_the_shell():
    command = scope(2, vars={"model": "~/my model"}).command("printf %s --model=${{ vars.model }}")
    assert bash(command, {"HOME": "/h"}) == "--model=/h/my model"


def test_the_port_may_come_from_a_var():
    assert scope(vars={"p": 9000}, serve_port="${{ vars.p }}").text("${{ url }}") == "http://127.0.0.1:9000"
    with pytest.raises(TemplateError, match="`70000` is not a port"):
        scope(serve_port="70000").command("${{ port }}")
