import {
  AggregateFunctionNode,
  AliasNode,
  ColumnNode,
  FunctionNode,
  IdentifierNode,
  type OperationNode,
  ReferenceNode,
  SelectAllNode,
  SelectQueryNode,
} from 'kysely'
import type { ColumnType, Table } from '../model/table.js'

type ColumnTypes = Record<string, ColumnType>

/** Functions that give one of their first argument's values. */
const PICKS = ['min', 'max', 'coalesce']

/** Describes a query's result, in which a column may have any name, also another column's. */
export function selectedTable(table: Table, query: OperationNode): Table {
  const stored: ColumnTypes = table.columns
  const columns: ColumnTypes = {}
  for (const selection of selectionsOf(query)) {
    const node = ReferenceNode.is(selection) ? selection.column : selection
    if (SelectAllNode.is(node)) Object.assign(columns, stored)
    else if (ColumnNode.is(node)) columns[node.column.name] = typeOf(node, stored)
    else if (AliasNode.is(node) && IdentifierNode.is(node.alias)) columns[node.alias.name] = typeOf(node.node, stored)
  }
  return { name: table.name, columns }
}

function selectionsOf(query: OperationNode): OperationNode[] {
  return SelectQueryNode.is(query) ? (query.selections ?? []).map(({ selection }) => selection) : []
}

/** What is not a stored value counts as text, which is left as the database gave it. */
function typeOf(node: OperationNode | undefined, stored: ColumnTypes): ColumnType {
  if (!node) return 'text'
  if (ColumnNode.is(node)) return stored[node.column.name] ?? 'text'
  if (ReferenceNode.is(node)) return typeOf(node.column, stored)
  if (AliasNode.is(node)) return typeOf(node.node, stored)
  if (AggregateFunctionNode.is(node) && PICKS.includes(node.func)) return typeOf(node.aggregated[0], stored)
  if (FunctionNode.is(node) && PICKS.includes(node.func)) return typeOf(node.arguments[0], stored)
  return typeOf(selectionsOf(node)[0], stored)
}
