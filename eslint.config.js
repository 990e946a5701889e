import { readdirSync } from 'node:fs';
import js from '@eslint/js';
import { defineConfig } from 'eslint/config';
import globals from 'globals';
import typescript from 'typescript-eslint';

const FAMILIES = readdirSync(new URL('activities', import.meta.url)).filter((folder) => folder !== 'shared');

const folder = (names, message, allowTypeImports = false) => ({
  regex: `(^|/)(${names.join('|')})(/|\\.ts$)`,
  message,
  allowTypeImports,
});
const restrict = (files, ...patterns) => ({
  files,
  rules: { '@typescript-eslint/no-restricted-imports': ['error', { patterns }] },
});

const UPPER_LAYERS = folder(
  ['starters', 'workers', 'sandbox', 'bench'],
  'Imports run one way: starters and workers, then workflows and activities, then kube.',
);
const NO_STAND_INS = folder(['stand-ins', 'demo/[\\w-]+', 'bench'], 'No product code knows of the stand-ins.');
const ACTIVITY_RULES = [UPPER_LAYERS, folder(['workflows'], 'Activities take only types from workflows.', true)];
const WORKFLOW_RULES = [
  UPPER_LAYERS,
  folder(['activities', 'kube'], 'Workflows take only types from activities.', true),
  { regex: '^node:', message: 'Workflows are deterministic.' },
];
const otherFamilies = (family) => {
  const others = FAMILIES.filter((name) => name !== family);
  return others.length > 0
    ? [folder(others, 'No family imports another; what two share belongs in activities/shared.')]
    : [];
};

export default defineConfig(
  { ignores: ['dist'] },
  js.configs.recommended,
  { languageOptions: { globals: globals.nodeBuiltin }, rules: { eqeqeq: 'error' } },
  {
    files: ['**/*.ts'],
    extends: [typescript.configs.strictTypeChecked],
    languageOptions: { parserOptions: { projectService: true } },
    rules: {
      '@typescript-eslint/explicit-function-return-type': ['error', { allowExpressions: true }],
      '@typescript-eslint/no-confusing-void-expression': [
        'error',
        { ignoreArrowShorthand: true, ignoreVoidOperator: true },
      ],
      '@typescript-eslint/no-unused-vars': ['error', { ignoreRestSiblings: true, argsIgnorePattern: '^_' }],
      '@typescript-eslint/restrict-template-expressions': ['error', { allowNumber: true, allowBoolean: true }],
    },
  },
  restrict(['kube/**'], UPPER_LAYERS, folder(['activities', 'workflows'], 'kube/ is the lowest layer.')),
  restrict(['activities/shared/**'], ...ACTIVITY_RULES, ...otherFamilies()),
  restrict(['workflows/**'], ...WORKFLOW_RULES),
  {
    files: ['workflows/**'],
    rules: {
      'no-restricted-syntax': [
        'error',
        {
          selector:
            ':matches(Program, ExportNamedDeclaration) > VariableDeclaration:matches([kind="let"], [declarations.0.init.type="NewExpression"])',
          message: 'All runs share a workflow module, so it keeps no state.',
        },
      ],
    },
  },
  ...FAMILIES.flatMap((family) => [
    restrict([`activities/${family}/**`], ...ACTIVITY_RULES, ...otherFamilies(family)),
    restrict([`workflows/${family}.ts`, `workflows/${family}/**`], ...WORKFLOW_RULES, ...otherFamilies(family)),
  ]),
  { ...restrict(['starters/**', 'workers/**'], NO_STAND_INS), ignores: ['starters/cli/commands/demo.ts'] },
  { files: ['test/**'], languageOptions: { globals: globals.jest } },
);
