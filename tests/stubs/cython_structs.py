"""A mypy plugin that turns `Name = cython.struct(field=type, ...)` into a class with those fields."""

from mypy.exprtotype import expr_to_unanalyzed_type
from mypy.nodes import ARG_NAMED, GDEF, MDEF, Argument, SymbolTableNode, Var
from mypy.plugin import Plugin
from mypy.plugins.common import add_method_to_class
from mypy.types import NoneType


def define_struct(context):
    api, call = context.api, context.call
    types = [api.anal_type(expr_to_unanalyzed_type(argument, api.options)) for argument in call.args]
    if None in types:
        api.defer()
        return
    info = api.basic_new_typeinfo(context.name, api.named_type("builtins.object"), call.line)
    fields = [Var(name, kind) for name, kind in zip(call.arg_names, types, strict=True)]
    for field in fields:
        field.info = info
        field._fullname = f"{info.fullname}.{field.name}"
        info.names[field.name] = SymbolTableNode(MDEF, field)
    parameters = [Argument(field, field.type, None, ARG_NAMED) for field in fields]
    add_method_to_class(api, info.defn, "__init__", parameters, NoneType())
    api.add_symbol_table_node(context.name, SymbolTableNode(GDEF, info))


class CythonStructs(Plugin):
    def get_dynamic_class_hook(self, fullname):
        return define_struct if fullname == "cython.struct" else None


def plugin(_version):
    return CythonStructs
