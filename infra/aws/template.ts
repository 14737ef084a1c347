export interface Resource {
  Type: string;
  Properties: Record<string, unknown>;
}

export type Resources = Record<string, Resource>;

export const ref = (id: string): object => ({ Ref: id });
export const attribute = (id: string, name: string): object => ({ 'Fn::GetAtt': [id, name] });
export const arnOf = (id: string): object => attribute(id, 'Arn');

/** CloudFormation's own placeholder syntax, for use in `sub`. */
const placeholder = (name: string): string => `\${${name}}`;
export const sub = (text: string): object | string => (text.includes('${') ? { 'Fn::Sub': text } : text);

export const REGION = placeholder('AWS::Region');
const ACCOUNT = placeholder('AWS::AccountId');

/** The ARN of something in the stack's account. */
export function ownArn(service: string, resource: string, region: string = REGION): string {
  return `arn:${placeholder('AWS::Partition')}:${service}:${region}:${ACCOUNT}:${resource}`;
}
