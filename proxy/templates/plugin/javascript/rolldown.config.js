// build.sh bundles component.js with what it imports, npm packages included. The proxy supplies these.
export default { external: [/^hornwork:/] };
