"""Reduces a sentence's clauses to skeletons, so that one pattern covers the many ways to word a rule.

"self和other的数据类型不在支持的范围之内" becomes "PT!支持", with P standing for (self, other).
D is a list of dtypes, G one of formats, A an entry point and # a rank. _WORDS has the other symbols.
"""

from __future__ import annotations

import hashlib
import re
from dataclasses import dataclass

from cases.abi.call import Signature

_DTYPE = (
    r"(?<![A-Za-z_])(?:U?INT\d+|(?:HI|B)?FLOAT\d*(?:_E\w+)?|DOUBLE|BOOL|COMPLEX\d+|BF16|FP\d+)(?![A-Za-z_\d])"
)
_DTYPES = re.compile(rf"{_DTYPE}(?:[\s、，,/和或]+{_DTYPE})*、?", re.IGNORECASE | re.ASCII)
_FORMATS = re.compile(r"(?<![A-Za-z])N[CDHWL]+(?:[\s、，,]+[NCDHWL]{2,5})*(?![A-Za-z])")
_SPELLINGS = {
    "float": "float32",
    "double": "float64",
    "bf16": "bfloat16",
    "fp16": "float16",
    "fp32": "float32",
}
_REFERENCE = re.compile(
    r"[(（](?:具体)?(?:参见|详见|参考)(?![^()（）]*TensorScalar)[^()（）]*[)）]?|参见互转换关系|(?<=类型)互转换关系|\.md\)*）?"
)
_RANK_OF = re.compile(
    r"\w+\.dim\(\)|rank\(\w+\)|(?<=[-,\s])(?:dimNum|r)\b|(?<=[-,，\s])\w+的维度数量", re.ASCII
)
# In this order. Each symbol replaces the words that mean the same.
_WORDS = {
    "": r"(?i:(?:Device|Host)侧的?(?:acl\w+?(?![a-z])(?:Array|Type|List)?|tensor)?(?:数组)?)"
    r"|公式中的?|\s|的|[时：:；.]$",
    "X": r"(?i:TensorScalar)",
    "E": r"(?i:空tensor(?:list)?)",
    "N": r"空指针",
    "V": r"(?i:非连续(?:tensor)?)",
    "Z": r"私有格式(?:（privateformat）)?",
    "S": r"(?i:s?hape)(?:大小)?|数据形状",
    "T": r"数据类型|d?type|类型",
    "F": r"数据格式|格式",
    "R": r"(?:数据)?维度(?:数量?|大小)?|维数",
    "B": r"broadcast|广播",
    "M": r"互?相?推导",
    "C": r"互?转[换化][为成到]?|转为|cast成",
    ">": r"大于(?!等于)|超过了?|超出|高于",
    "=": r"一致|相同|一样|相等|(?<![大小])等于|匹配",
    "!=": r"不同(?!时为)",
    "!": r"无法|不能|不",
    "L": r"(?i:列表(?:内部?|中)?(?:tensor)?|(?:里面|中)各?tensor)",
}
_FILLER = re.compile(
    r"并且|且|参数|传入|需要?|必须|要求?|做|进行|经过?|之后|以后|后|(?<=M)出来?|指定|输出|输入|保持|满足|符合|构成|关系|规则|"
    r"范围|之内|内|在|属于|是|为|可以?|能|与|和|跟|或者?|及|、|数据|得到|自身|其|互相|相互|由|而来|结果|计算|最大|维$"
)


@dataclass(frozen=True)
class Clause:
    text: str
    skeleton: str
    names: tuple[tuple[str, ...], ...]
    """The parameters that each P stands for."""
    dtypes: tuple[str, ...]
    formats: tuple[str, ...]


def digest(text: str) -> str:
    """The same for a sentence whose markup, spacing or punctuation has changed."""
    return hashlib.sha256(re.sub(r"[^\w<>=+√×-]", "", text).encode()).hexdigest()[:8]


def parameter_named(word: str, signature: Signature) -> str | None:
    """The page of an in-place form often keeps the names of the ordinary form."""
    names = [name for name, _ in signature.params]

    def plain(name: str) -> str:
        return re.sub(r"^clipvalue|ref$|optional$", "", name.lower())

    for same in (str.lower, plain):
        if found := [name for name in names if same(name) == same(word)]:
            return found[0]
    if plain(word) in ("self", "cost") and signature.inputs:
        return signature.input
    return signature.output if word.lower() in ("out", "output", "p") and signature.outputs else None


def _dtypes_in(text: str) -> list[str]:
    names = (name.lower() for name in re.findall(_DTYPE, text, re.IGNORECASE | re.ASCII))
    return [_SPELLINGS.get(name, name) for name in names]


def clauses_of(text: str, signature: Signature) -> list[Clause]:
    text = re.sub(_RANK_OF, "#", _REFERENCE.sub("", text))
    # A rule for a tensor that is present is a plain rule, since an absent one breaks none.
    text = re.sub(r"(?<=Optional)（非空时）(?:，(?=shape|数据类型))?|且?当\w+Optional存在时，?", "", text)
    for together in (_DTYPES, _FORMATS):
        text = together.sub(lambda found: re.sub("[，,]", "、", found[0]), text)
    names = "|".join(signature.kinds)
    text = re.sub(rf"({names})\s*[，,]\s*(?=(?:{names})(?:[、和或，,是为]|的?数据类型))", r"\1、", text)
    text = re.sub(r"undefined(?=支持)|，支持undefined|(?<=ND)）", "", text)  # left by a broken link
    parts = re.split(r"[；;]|[，,](?![^\[(（]*[\])）])|(?<=broadcast)或(?=broadcast)", text)
    return [_clause(part.strip(), signature) for part in parts if part.strip()]


def _clause(text: str, signature: Signature) -> Clause:
    mentioned: list[str] = []

    def mark(word: re.Match[str]) -> str:
        # After 的 or a dot, a word such as dtype or dim is a property and no parameter.
        before = text[word.start() - 1 : word.start()]
        is_property = word[0] in ("dtype", "dim", "shape", "size") and before in ("的", ".", "和", "及")
        name = None if is_property else parameter_named(word[0], signature)
        mentioned.extend([name] if name else [])
        return "\0" if name else word[0]

    text = re.sub(r"(?<=\w)(?=broadcast)", " ", text, flags=re.ASCII)
    marked = re.sub(r"[A-Za-z]\w*", mark, text, flags=re.ASCII)
    joined = r"\0(?:\s*(?:[、和与,]|或者?|以?及)\s*\0)*"
    queue = iter(mentioned)
    names = tuple(
        tuple(next(queue) for _ in range(group.count("\0"))) for group in re.findall(joined, marked)
    )
    formats = tuple(name for found in _FORMATS.findall(marked) for name in re.findall(r"\w+", found))
    skeleton = _FORMATS.sub("\2", _DTYPES.sub("\1", re.sub(joined, "\0", marked)))
    skeleton = re.sub(r"aclnn\w+", "A", skeleton, flags=re.ASCII)
    for symbol, words in _WORDS.items():
        skeleton = re.sub(words, symbol, skeleton)
    skeleton = _FILLER.sub("", skeleton).translate({0: "P", 1: "D", 2: "G"})
    return Clause(text, skeleton, names, tuple(_dtypes_in(marked)), formats)
