import io
import json
import os
import shutil
import subprocess
import sys
import tokenize
from pathlib import Path

import reachbot
import reachbot_prompts
from reachbot._types.text import has_chinese

SAMPLE = Path(__file__).with_name("third_language")


def test_a_third_language_is_data_alone(tmp_path):
    prompts = shutil.copytree(Path(reachbot_prompts.__file__).parent, tmp_path / "reachbot_prompts")
    shutil.copytree(SAMPLE / "es", prompts / "languages" / "es")
    conversation = {
        "gastos mayores de dos mil cincuenta y cinco dólares de hace veintidós días": "Más de 2055 en 1 días, hace 22",
        "gastos de ayer": "¿Cuál es el importe?",
        "unos cientos": "I can't use “unos cientos” as the importe. ¿Cuál es el importe?",
        "3 mil": "Más de 3000 en 1 días, hace 1",
        "gracias": "De nada.",
        "thank you very much": "Any time.",
    }
    path = os.pathsep.join([str(tmp_path), str(SAMPLE.parents[2]), *sys.path])
    command = [sys.executable, SAMPLE / "conversation.py", tmp_path, *conversation]
    done = subprocess.run(command, capture_output=True, text=True, env={**os.environ, "PYTHONPATH": path}, check=False)
    assert done.returncode == 0, done.stderr
    assert json.loads(done.stdout) == list(conversation.values())


def test_the_matchers_code_holds_no_chinese_outside_its_comments():
    core = Path(reachbot.__file__).parent
    others = (
        "_types/number_words.py",
        "_types/period_*.py",
        "_turn/language.py",
        "_turn/**/recurrence.py",
        "_memory/*.py",
    )
    for path in (path for names in ("_intent/*.py", *others) for path in core.glob(names)):
        tokens = tokenize.generate_tokens(io.StringIO(path.read_text("utf-8")).readline)
        code = [token.string for token in tokens if not token.string.startswith(("#", '"""'))]
        assert not list(filter(has_chinese, code)), path
